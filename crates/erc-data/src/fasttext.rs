//! The word vectors that fastText publishes.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use erc_io::fetch::Verification;

use crate::{ResourceStore, vectors};

const MIRROR: &str = "https://dl.fbaipublicfiles.com/fasttext";

impl ResourceStore {
    /// Returns the path of the vectors for `language`, and downloads them if missing. `en` is the
    /// ProtoSeq paper's `wiki-news-300d-1M`; other codes are the Common Crawl vectors.
    pub fn fetch_fasttext(&self, language: &str) -> Result<PathBuf> {
        ensure!(
            (2..=3).contains(&language.len())
                && language.bytes().all(|byte| byte.is_ascii_lowercase()),
            "`{language}` is not a fastText language; give a code such as `en` or `fr`"
        );
        let (collection, decompressed, extension) = match language {
            "en" => ("vectors-english", "wiki-news-300d-1M.vec".to_owned(), "zip"),
            _ => ("vectors-crawl", format!("cc.{language}.300.vec"), "gz"),
        };
        let directory = self.data_directory().join("vectors");
        let name = format!("{decompressed}.{extension}");
        let target = directory.join(&name);
        if !target.is_file() && directory.join(&decompressed).is_file() {
            return Ok(directory.join(decompressed));
        }
        // No hashes are published, but reading to the end checks the archive and every row.
        let verification = Verification::Contents(vectors::validate_file);
        let (url_path, directory) = (format!("{collection}/{name}"), directory.display());
        let result = self.fetch(MIRROR, &url_path, &target, verification);
        result.with_context(|| {
            format!("the fastText vectors for `{language}` are missing; put {name} in {directory}")
        })?;
        Ok(target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Server, assert_fails, build_response, build_zip, compress_gzip, write};

    const VEC: &str = "1 2\nword 1 2\n";

    #[test]
    fn only_valid_archives_are_kept() {
        let server = Server::start(|path| match path {
            "/vectors-english/wiki-news-300d-1M.vec.zip" => {
                build_response(200, "", &build_zip(&[("w.vec", VEC)]))
            }
            "/vectors-crawl/cc.fr.300.vec.gz" => build_response(200, "", &compress_gzip(VEC)),
            "/vectors-crawl/cc.de.300.vec.gz" => build_response(200, "", &compress_gzip(VEC)[..20]),
            _ => build_response(200, "", b"<html>Please sign in</html>"),
        });
        let directory = tempfile::tempdir().unwrap();
        let store = ResourceStore::with_mirror(directory.path(), &server.url);
        for language in ["en", "fr"] {
            assert!(store.fetch_fasttext(language).unwrap().is_file());
        }
        for language in ["de", "es"] {
            assert_fails(store.fetch_fasttext(language), "corrupt");
            let offline = store.clone().offline(true);
            assert_fails(
                offline.fetch_fasttext(language),
                &format!("put cc.{language}.300.vec.gz in"),
            );
        }
        assert_fails(store.fetch_fasttext("../en"), "not a fastText language");

        let decompressed = store.data_directory().join("vectors/cc.it.300.vec");
        write(&decompressed, VEC);
        assert_eq!(store.fetch_fasttext("it").unwrap(), decompressed);
    }
}
