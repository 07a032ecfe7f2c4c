//! French elisions and hyphenated pronouns, told from English by their spelling alone.

const APOSTROPHES: [char; 2] = ['\'', '’'];

/// Elided before a vowel only, which spares "c'mon", "s'pose" and "T's".
const ELIDED_BEFORE_VOWEL: &[&str] = &["c", "ç", "d", "l", "m", "n", "s", "t"];
/// Chats elide these before consonants too: "j'suis", "parce qu'le".
const ELIDED_ANYWHERE: &[&str] = &["j", "jusqu", "lorsqu", "parcequ", "puisqu", "qu", "quoiqu"];
/// The starts of single words such as "aujourd'hui".
const NEVER_ELIDED: &[&str] = &["aujourd", "presqu", "prud", "quelqu"];
const ENGLISH_ENDINGS: &[&str] = &["d", "ll", "m", "re", "s", "ve"];
const ENGLISH_AFTER_D: &[&str] = &["oh", "ya", "ye", "yer", "you"];

/// After a hyphen, these show that the word is French.
const PRONOUNS: &[&str] = &[
    "ce", "elle", "elles", "il", "ils", "je", "leur", "lui", "m'en", "m’en", "moi", "nous", "t'en",
    "t’en", "toi", "tu", "vous",
];
/// These need other evidence, because of "carry-on", "Shangri-la" and "sugar-y".
const AMBIGUOUS: &[&str] = &["en", "la", "le", "les", "on", "que", "t", "y"];
/// Common verbs before an ambiguous pronoun, besides those in "-ez".
const VERBS: &[&str] = &[
    "allons", "dis", "dit", "dites", "doit", "est", "fais", "fait", "faites", "peut", "pourrait",
    "prends", "sait", "vas", "veut",
];

fn is_in_list(word: &str, list: &[&str]) -> bool {
    let lower = || word.chars().flat_map(char::to_lowercase);
    list.iter().any(|known| lower().eq(known.chars()))
}

fn get_leading_letters(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(char::is_alphabetic).len()]
}

fn is_elision(before: &str, after: &str) -> bool {
    let next = get_leading_letters(after);
    let is_english = is_in_list(next, ENGLISH_ENDINGS)
        || after.starts_with("y'")
        || (before.eq_ignore_ascii_case("d") && is_in_list(next, ENGLISH_AFTER_D));
    // "1" stands for "un" or "une".
    let is_vowel = |c: char| c.to_lowercase().all(|c| "aàâæeéèêhiîoôœuùy1".contains(c));
    !is_english
        && ((is_in_list(before, ELIDED_BEFORE_VOWEL) && after.starts_with(is_vowel))
            || (is_in_list(before, ELIDED_ANYWHERE) && after.starts_with(char::is_alphanumeric)))
}

/// Whether an apostrophe between these two texts belongs to a French word.
pub(super) fn is_french_apostrophe(before: &str, after: &str) -> bool {
    let letters = &before[before.trim_end_matches(char::is_alphabetic).len()..];
    is_elision(letters, after)
        || (is_in_list(letters, NEVER_ELIDED) && after.starts_with(char::is_alphabetic))
}

/// The elided word that `word` starts with, apostrophe included, and the rest.
pub(super) fn split_elision(word: &str) -> Option<(&str, &str)> {
    let letters = get_leading_letters(word);
    let rest = word[letters.len()..].strip_prefix(APOSTROPHES)?;
    is_elision(letters, rest).then(|| word.split_at(word.len() - rest.len()))
}

/// Adds a word to `tokens`, with any pronouns after a verb, and their hyphens, set apart.
///
/// A vocabulary has only the commonest pairs of verb and pronoun, but it has their parts.
pub(super) fn split_pronouns<'a>(word: &'a str, tokens: &mut Vec<&'a str>) {
    let verb = strip_pronouns(word).unwrap_or(word);
    tokens.push(verb);
    for pronoun in word[verb.len()..].split('-').skip(1) {
        tokens.push("-");
        match split_elision(pronoun) {
            Some((elided, rest)) => tokens.extend([elided, rest]),
            None => tokens.push(pronoun),
        }
    }
}

fn strip_pronouns(word: &str) -> Option<&str> {
    let mut verb = word;
    let mut is_french = false;
    while let Some((head, last)) = verb.rsplit_once('-') {
        if is_in_list(last, PRONOUNS) {
            is_french = true;
        } else if !is_in_list(last, AMBIGUOUS) {
            break;
        }
        verb = head;
    }
    let pronouns = &word[verb.len()..];
    if pronouns.is_empty() || word.eq_ignore_ascii_case("rendez-vous") {
        return None;
    }
    is_french |= pronouns.eq_ignore_ascii_case("-t-on")
        || is_in_list(verb, VERBS)
        || verb.ends_with("ez")
        || verb.ends_with("EZ");
    (is_french && verb.ends_with(char::is_alphabetic)).then_some(verb)
}

#[cfg(test)]
mod tests {
    use crate::words::tests::assert_tokens;

    #[test]
    fn elisions_split_after_either_apostrophe() {
        for (text, tokens) in [
            ("l'avion qu'il j'ai", "l' avion qu' il j' ai"),
            ("jusqu'à lorsqu'on", "jusqu' à lorsqu' on"),
            ("C'EST L'ÉTÉ, Ç'a Qu'on", "C' EST L' ÉTÉ , Ç' a Qu' on"),
            ("n'y l'heure d'Yvetot d'1h", "n' y l' heure d' Yvetot d' 1h"),
            ("j'suis j't'ai", "j' suis j' t' ai"),
            ("(l'aller) d'aujourd'hui.", "( l' aller ) d' aujourd'hui ."),
            ("Aujourd'hui quelqu'un", "Aujourd'hui quelqu'un"),
            ("presqu'île QUELQU'UNE", "presqu'île QUELQU'UNE"),
            ("Villeneuve-d'Ascq va-t'en", "Villeneuve-d'Ascq va - t' en"),
        ] {
            assert_tokens(&[(text, tokens)]);
            assert_tokens(&[(&text.replace('\'', "’"), &tokens.replace('\'', "’"))]);
        }
    }

    #[test]
    fn pronouns_are_split_from_their_verb() {
        assert_tokens(&[
            ("Pouvez-vous?", "Pouvez - vous ?"),
            ("qu'est-ce est-ce-que", "qu' est - ce est - ce - que"),
            ("a-t-il VA-T-ON", "a - t - il VA - T - ON"),
            ("peut-on allez-y", "peut - on allez - y"),
            ("rendez-le-moi", "rendez - le - moi"),
            ("sous-traitez-vous", "sous-traitez - vous"),
        ]);
    }

    #[test]
    fn compounds_and_english_lookalikes_stay_whole() {
        for text in [
            "rendez-vous peut-être aller-retour celui-ci moi-même -vous",
            "Châlons-en-Champagne Aix-les-Bains",
            "o'clock O'Neil y'all ma'am d'you D'ya d'y'see d'oh c'mon c'mere s'pose",
            "carry-on hands-on Shangri-la la-la-la sugar-y t-t-t",
        ] {
            assert_tokens(&[(text, text)]);
        }
    }

    #[test]
    fn english_endings_are_not_elisions() {
        assert_tokens(&[
            ("I'm don't T's J's J'll", "I 'm do n't T 's J 's J 'll"),
            ("don’t J’s d’you", "don ’ t J ’ s d ’ you"),
            ("the 'd' in 'l'avion'", "the 'd ' in ' l' avion '"),
        ]);
    }

    #[test]
    fn prices_times_and_guillemets() {
        assert_tokens(&[
            ("11,5€ 11€50 à 14h30.", "11,5 € 11 € 50 à 14h30 ."),
            ("9€. merci", "9 € . merci"),
            ("«\u{a0}l’aller\u{202f}»\u{a0}?", "« l’ aller » ?"),
            ("«oui» ‹non›", "« oui » ‹ non ›"),
        ]);
    }
}
