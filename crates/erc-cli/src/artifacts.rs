//! The command `artifacts`.

use anyhow::Result;
use erc_artifacts::{Artifact, ArtifactCounts, Lexicon};
use erc_data::{ResourceStore, Split};
use erc_io::escape_formula;
use erc_report::align_columns;

use crate::{arguments, console};

pub fn run_artifacts(arguments: &arguments::Artifacts, resources: &ResourceStore) -> Result<()> {
    let lexicon = Lexicon::with_files(&arguments.language, &arguments.words)?;
    let corpus = resources.load_with(
        &arguments.corpus,
        Split::Train,
        &arguments.mapping.to_load_options()?,
    )?;
    for note in &corpus.notes {
        console::write_stderr(format!("note: {note}"));
    }
    let texts: Vec<&str> = corpus.turns().map(|turn| turn.text.as_str()).collect();
    console::write_stdout(&if !arguments.rows {
        format_counts(&ArtifactCounts::new(&lexicon, texts))
    } else if arguments.strip.is_empty() {
        format_rows(&lexicon, &texts, &Artifact::ALL)?
    } else {
        format_rows(&lexicon, &texts, &arguments.strip)?
    })
}

fn format_counts(counts: &ArtifactCounts) -> String {
    let build_line = |name: &str, count: usize| {
        let share = 100.0 * count as f64 / counts.utterance_count as f64;
        vec![name.to_owned(), count.to_string(), format!("{share:.1}%")]
    };
    let header = ["artifact", "utterances", "share"];
    let mut lines = vec![header.map(String::from).to_vec()];
    lines.extend(Artifact::ALL.map(|kind| build_line(kind.name(), counts.kind_count(kind))));
    lines.push(build_line("any", counts.any_kind_count));
    lines.push(build_line("total", counts.utterance_count));
    align_columns(&lines)
}

fn format_rows(lexicon: &Lexicon, texts: &[&str], stripped_kinds: &[Artifact]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_field("text")?;
    for kind in Artifact::ALL {
        writer.write_field(kind.name())?;
    }
    writer.write_record(["stripped"])?;
    for text in texts {
        let spans = lexicon.find_artifacts(text);
        writer.write_field(&*escape_formula(text))?;
        for kind in Artifact::ALL {
            let is_present = spans.iter().any(|span| span.kind == kind);
            writer.write_field(if is_present { "1" } else { "0" })?;
        }
        let stripped = lexicon.strip_artifacts(text, stripped_kinds);
        writer.write_record([&*escape_formula(&stripped)])?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
