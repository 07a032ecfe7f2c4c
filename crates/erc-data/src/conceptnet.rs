//! ConceptNet's edges.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erc_io::fetch::Verification;
use serde::Deserialize;

use crate::{ResourceStore, lines};

const MIRROR: &str = "https://raw.githubusercontent.com/DeqingYang/CKBC/13f65c11889feb021563e2878275dcb4ae24a645/data/ConceptNet";
const TRIPLES_HASH: &str = "8fd8b132482fa17837e74084c6d3e0c88c828999990cffe1cf036013de906c16";
/// ConceptNet's own are below 100. Sums of far larger ones would overflow.
const MAX_WEIGHT: f32 = 1e12;
/// A common word has thousands of neighbours, most with a low weight.
const MAX_NEIGHBOURS: usize = 16;

impl ResourceStore {
    /// The path of 100,000 English triples from ConceptNet, downloaded if missing.
    pub fn fetch_conceptnet(&self) -> Result<PathBuf> {
        let directory = self.data_directory().join("conceptnet");
        let target = directory.join("triples.tsv");
        let compressed = directory.join("triples.tsv.gz");
        if compressed.is_file() {
            return Ok(compressed);
        }
        let path = target.display();
        let describe_missing = || format!("ConceptNet's triples are missing; put them at {path}");
        let verification = Verification::Sha256(TRIPLES_HASH);
        self.fetch(MIRROR, "train.txt", &target, verification)
            .with_context(describe_missing)?;
        Ok(target)
    }
}

/// The concepts adjacent to each word, in lower case.
#[derive(Debug)]
pub struct ConceptGraph(HashMap<String, Vec<(String, f32)>>);

impl ConceptGraph {
    /// Reads ConceptNet's assertions file, keeping the edges within `language`, or lines of
    /// `relation`, `head` and `tail`, which weigh 1 each. Either may be gzipped.
    pub fn read(path: &Path, language: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Details {
            weight: f32,
        }

        let prefix = format!("/c/{language}/");
        // `/c/en/ice_cream/n` is "ice cream".
        let term = |uri: &str| {
            let name = uri.strip_prefix(&prefix)?.split('/').next()?;
            Some(name.replace('_', " "))
        };
        let mut edges: HashMap<String, HashMap<String, f32>> = HashMap::new();
        lines::for_each_row(path, "a file of ConceptNet", |_, fields, budget| {
            let (endpoints, weight) = match *fields {
                [_, head, tail] => ([head, tail].map(|term| term.trim().to_lowercase()), 1.0),
                [_, _, start, end, details] => {
                    let Some((start, end)) = term(start).zip(term(end)) else {
                        return Ok(());
                    };
                    let weight = serde_json::from_str(details)
                        .ok()
                        .map(|Details { weight }| weight)
                        .filter(|&weight| weight <= MAX_WEIGHT)
                        .context(
                            "its last field gives no weight; fix it or download the file again",
                        )?;
                    ([start, end], weight)
                }
                _ => bail!(
                    "it has neither a triple's 3 fields nor an assertion's 5, with tabs between them; \
                     fix it or download the file again"
                ),
            };
            for [word, concept] in [
                [&endpoints[0], &endpoints[1]],
                [&endpoints[1], &endpoints[0]],
            ] {
                if word != concept && !word.contains(' ') && weight > 0.0 {
                    let concepts = edges.entry(word.clone()).or_default();
                    if !concepts.contains_key(concept) {
                        budget.reserve(word.len() + concept.len())?;
                    }
                    *concepts.entry(concept.clone()).or_default() += weight;
                }
            }
            Ok(())
        })?;
        ensure!(
            !edges.is_empty(),
            "{} has no edge in the language `{language}`; give its code, such as `fr`",
            path.display()
        );
        Ok(Self(
            edges
                .into_iter()
                .map(|(word, concepts)| (word, select_top_concepts(concepts)))
                .collect(),
        ))
    }

    /// A word's highest-weighted concepts, with weights scaled to the range 0 to 1.
    pub fn get_neighbours(&self, word: &str) -> &[(String, f32)] {
        self.0.get(&word.to_lowercase()).map_or(&[], Vec::as_slice)
    }
}

fn select_top_concepts(concepts: HashMap<String, f32>) -> Vec<(String, f32)> {
    let mut concepts = Vec::from_iter(concepts);
    concepts.sort_by(|(a, x), (b, y)| y.total_cmp(x).then_with(|| (a.len(), a).cmp(&(b.len(), b))));
    concepts.truncate(MAX_NEIGHBOURS);
    let (max_weight, min_weight) = (concepts[0].1, concepts[concepts.len() - 1].1);
    for (_, weight) in &mut concepts {
        *weight = if max_weight > min_weight {
            (*weight - min_weight) / (max_weight - min_weight)
        } else {
            1.0
        };
    }
    concepts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Server, assert_fails, build_response, compress_gzip, with_temp_file};

    fn to_pairs(neighbours: &[(String, f32)]) -> Vec<(&str, f32)> {
        neighbours
            .iter()
            .map(|(concept, weight)| (concept.as_str(), *weight))
            .collect()
    }

    #[test]
    fn assertions_keep_one_language_and_their_weights() {
        let line = |start, end, weight| {
            format!(
                "/a/[…]\t/r/RelatedTo\t/c/{start}\t/c/{end}\t{{\"dataset\": \"/d/x\", \"weight\": {weight}}}\n"
            )
        };
        let text = [
            line("fr/joie/n", "fr/fou_rire", 1.0),
            line("fr/fête", "fr/joie/n/wn", 3.0),
            line("fr/joie", "fr/ami", 2.0),
            line("fr/joie", "en/joy", 9.0),
            line("frp/joie", "frp/jouè", 9.0),
        ];
        let graph = with_temp_file(compress_gzip(&text.concat()), |path| {
            ConceptGraph::read(path, "fr")
        })
        .unwrap();
        assert_eq!(
            to_pairs(graph.get_neighbours("Joie")),
            [("fête", 1.0), ("ami", 0.5), ("fou rire", 0.0)]
        );
        assert!(graph.get_neighbours("joy").is_empty());
        assert_fails(
            with_temp_file(text.concat(), |path| ConceptGraph::read(path, "de")),
            "no edge in the language `de`",
        );
    }

    #[test]
    fn triples_are_undirected_and_errors_name_their_line() {
        let read = |text: &[u8]| with_temp_file(text, |path| ConceptGraph::read(path, "en"));
        let graph =
            read("\u{feff}Causes\tgive gift\tHappy\r\n\r\nIsA\tcat\tpet\r\n".as_bytes()).unwrap();
        assert_eq!(
            to_pairs(graph.get_neighbours("happy")),
            [("give gift", 1.0)]
        );
        assert_eq!(to_pairs(graph.get_neighbours("pet")), [("cat", 1.0)]);
        assert_fails(read(b"IsA\tcat\tpet\nIsA,cat,pet"), "line 2");
        let compressed = compress_gzip(&"IsA\tcat\tpet\n".repeat(99));
        assert_fails(read(&compressed[..compressed.len() - 9]), "truncated");
        assert_fails(
            read(b"/a\t/r\t/c/en/a\t/c/en/b\t{\"weight\": 3e38}"),
            "no weight",
        );
    }

    #[test]
    fn a_download_with_another_hash_is_rejected() {
        let server = Server::start(|_| build_response(200, "", b"IsA\tcat\tpet\n"));
        let directory = tempfile::tempdir().unwrap();
        assert_fails(
            ResourceStore::with_mirror(directory.path(), &server.url).fetch_conceptnet(),
            "SHA-256",
        );
    }
}
