//! User-supplied word lists.

use anyhow::Result;
use erc_artifacts::{Artifact, Lexicon};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn extend_from_bytes(lexicon: &mut Lexicon, bytes: impl AsRef<[u8]>) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("custom.txt");
    std::fs::write(&path, bytes)?;
    lexicon.extend_from_file(&path)
}

fn extend_english(bytes: impl AsRef<[u8]>) -> Lexicon {
    let mut lexicon = Lexicon::built_in("en").unwrap();
    extend_from_bytes(&mut lexicon, bytes).unwrap();
    lexicon
}

#[test]
fn entries_add_artifacts_and_exceptions() {
    let lexicon = extend_english("[filler]\nähm\n[interjection]\nblimey\n[keep]\nwow\nagar-agar\n");
    assert_eq!(
        lexicon.strip_artifacts("Blimey, it is ähm agar-agar. Wow!", &Artifact::ALL),
        "It is agar-agar. Wow!"
    );
}

#[test]
fn canonical_text_depends_only_on_the_entries() {
    let plain = "[filler]\nähm\n[keep]\nn'est-ce pas\n";
    let expected = extend_english(plain).to_canonical_text();
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [Vec<u8>; 5] = [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        plain.replace('\n', "\r").to_uppercase().into(),
        "# Custom\n[ Keep ]\n n’est-ce  pas # a tag\n\n[filler]\num\nähm\nähm".into(),
        utf16,
        expected.clone().into(),
    ];
    for bytes in variants {
        assert_eq!(extend_english(bytes).to_canonical_text(), expected);
    }
    assert_ne!(
        extend_english("[filler]\nähm").to_canonical_text(),
        expected
    );
}

#[test]
fn errors_name_the_line_and_add_no_entry() {
    let mut lexicon = Lexicon::built_in("en").unwrap();
    let before = lexicon.to_canonical_text();
    for (bytes, expected) in [
        (
            &b"secret"[..],
            "custom.txt, line 1: an entry comes before any heading",
        ),
        (
            b"[filler]\nfine\n[secret]",
            "line 3: unknown heading; write one of [filler]",
        ),
        (b"[filler]\nsecret!", "line 2: an entry is words"),
        (b"[filler]\nsecret, other", "line 2: only entries of [keep]"),
        (b"[prefix]\nsecret other", "line 2: the entry has 2 words"),
        (b"[filler]\r\nsecr\xe9t", "line 2: not valid UTF-8"),
        (b"# secret", "has no list"),
        (&vec![b'a'; (1 << 20) + 1], "larger than the limit"),
    ] {
        let message = format!("{:#}", extend_from_bytes(&mut lexicon, bytes).unwrap_err());
        assert!(
            message.contains(expected) && !message.contains("secret"),
            "{message}"
        );
        assert_eq!(lexicon.to_canonical_text(), before);
    }
    let error = Lexicon::built_in("de").unwrap_err();
    assert!(error.to_string().contains("en or fr"));
}

#[test]
fn corrupt_file_parses_or_is_named_in_the_error() {
    let text = "\u{feff}# Custom\n[filler]\nähm\n[keep]\nn’est-ce pas\nso, so\n[prefix]\nİ\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let english = Lexicon::built_in("en").unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    for original in [Vec::from(text), utf16] {
        for iteration in 0..200 {
            let (mut bytes, offset) = (original.clone(), rng.random_range(0..original.len()));
            if iteration % 2 == 0 {
                bytes.truncate(offset);
            } else {
                bytes[offset] = rng.random();
            }
            let mut lexicon = english.clone();
            match extend_from_bytes(&mut lexicon, bytes) {
                Ok(()) => {
                    let stripped = lexicon.strip_artifacts("Ähm, so, so tired.", &Artifact::ALL);
                    assert!(stripped.ends_with("tired."));
                }
                Err(error) => assert!(format!("{error:#}").contains("custom.txt"), "{error:#}"),
            }
        }
    }
}
