//! Finds and strips the artifacts of scripted speech: repetitions, interjections and fillers.
//!
//! The rules are the same for every language. A [`Lexicon`] holds the words that they apply to.
//!
//! ```
//! use erc_artifacts::{Artifact, Lexicon};
//!
//! let lexicon = Lexicon::built_in("en")?;
//! let text = "Wow! Um, wh-what a day.";
//! let spans = lexicon.find_artifacts(text);
//! let found: Vec<_> = spans.into_iter().map(|span| &text[span.range]).collect();
//! assert_eq!(found, ["Wow", "Um", "wh"]);
//! assert_eq!(lexicon.strip_artifacts(text, &Artifact::ALL), "What a day.");
//! assert_eq!(lexicon.strip_artifacts(text, &[Artifact::Filler]), "Wow! Wh-what a day.");
//! # anyhow::Ok(())
//! ```

mod artifact;
mod counts;
mod entries;
mod lexicon;
mod list_format;
mod punctuation;
mod repair;
mod rules;
mod words;

pub use artifact::{Artifact, Span};
pub use counts::ArtifactCounts;
pub use lexicon::Lexicon;
