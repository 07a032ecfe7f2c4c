//! `-` as the input.

use std::fs::File;
use std::path::Path;
use std::process::Command;

#[test]
fn standard_input_is_read_in_the_format_of_its_contents() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/cases/files");
    for name in [
        "pandas.csv.gz",
        "messages.parquet",
        "array_of_arrays.json",
        "merged_cells.xlsx",
    ] {
        let inspect_input = |argument: &Path| {
            let output = Command::new(env!("CARGO_BIN_EXE_erc"))
                .arg("inspect")
                .arg(argument)
                .stdin(File::open(directory.join(name)).unwrap())
                .output()
                .unwrap();
            assert!(output.status.success(), "{name}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        assert_eq!(
            inspect_input(Path::new("-")),
            inspect_input(&directory.join(name))
        );
    }
}
