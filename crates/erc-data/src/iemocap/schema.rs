//! The labels and the splits that papers use.

use crate::{Conversation, Corpus, Split};

/// The code and the name of each label, in the order of the pickles' label indices.
pub(super) const LABELS: [(&str, &str); 6] = [
    ("hap", "happy"),
    ("sad", "sad"),
    ("neu", "neutral"),
    ("ang", "angry"),
    ("exc", "excited"),
    ("fru", "frustrated"),
];

/// Every dialogue's name starts with it, as in `Ses01F_impro01`.
pub(super) const NAME_PREFIX: &str = "Ses0";

/// One dialogue in this many of sessions 1 to 4 is for validation, which gives the usual 108 and 12.
const DEV_DIVISOR: usize = 10;

/// Selects the train or the dev split from the `conversations` of sessions 1 to 4, sorted by name.
pub(super) fn split_off_dev(mut conversations: Vec<Conversation>, split: Split) -> Corpus {
    let total = conversations.len();
    let dev_count = total.div_ceil(DEV_DIVISOR);
    let dev = conversations.split_off(total - dev_count);
    let note = format!(
        "this copy of IEMOCAP has no dev split, so that is the last {dev_count} of the {total} \
         dialogues of sessions 1 to 4, in the order of their names"
    );
    let is_dev = split == Split::Dev;
    Corpus {
        conversations: if is_dev { dev } else { conversations },
        notes: Vec::from_iter(is_dev.then_some(note)),
        ..Corpus::default()
    }
}
