//! An output file has no name until it is complete.

use std::fs;

use erc_io::write::Destination;

/// A signal runs no destructor, so the directory must be clean at every moment of the write.
#[test]
fn no_partial_file_is_visible_during_a_write() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.jsonl");
    let count_entries = || directory.path().read_dir().unwrap().count();
    for (expected_count, contents) in [(0, "first"), (1, "second")] {
        let destination = Destination::new(Some(&path), &[]).unwrap();
        let result = destination.write(|output| {
            output.write_all(contents.as_bytes())?;
            output.flush()?;
            assert_eq!(count_entries(), expected_count);
            Ok(())
        });
        result.unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
        assert_eq!(count_entries(), 1);
    }
}

#[test]
fn a_file_that_appears_during_the_work_is_kept() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.csv");
    let destination = Destination::new(Some(&path), &[]).unwrap();
    fs::write(&path, "edited").unwrap();
    assert!(destination.write(|_| Ok(())).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "edited");
}
