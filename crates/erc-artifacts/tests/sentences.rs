//! Example sentences with their expected output.

use std::borrow::Cow;

use erc_artifacts::{Artifact, ArtifactCounts, Lexicon};

#[track_caller]
fn assert_strips(language: &str, cases: &[(&str, &str)]) {
    let lexicon = Lexicon::built_in(language).unwrap();
    for &(text, expected) in cases {
        assert_eq!(lexicon.strip_artifacts(text, &Artifact::ALL), expected);
    }
}

#[track_caller]
fn assert_no_artifacts(language: &str, texts: &[&str]) {
    let lexicon = Lexicon::built_in(language).unwrap();
    for text in texts {
        assert_eq!(lexicon.find_artifacts(text), [], "{text}");
    }
}

#[test]
fn output_matches_the_papers_examples() {
    assert_strips(
        "en",
        &[
            (
                "Oh God, this is so nerve wracking! How-how do you do this?",
                "This is so nerve wracking! How do you do this?",
            ),
            (
                "Umm, I-I really don't want to tell this story.",
                "I really don't want to tell this story.",
            ),
        ],
    );
}

#[test]
fn repetitions_keep_their_last_copy() {
    assert_strips(
        "en",
        &[
            ("Wh-wh-where is my hat?", "Where is my hat?"),
            ("Then I-I'll p-pay.", "Then I'll pay."),
            ("They-they’re here.", "They’re here."),
            ("We- we left. It—it broke.", "We left. It broke."),
            ("You can't-you can't park here.", "You can't park here."),
            ("I was, I was asleep.", "I was asleep."),
            ("Pass the the salt.", "Pass the salt."),
            ("That-that is mine.", "That is mine."),
            ("No, no, no, leave it.", "No, leave it."),
            ("Ann, Ann, look here.", "Ann, look here."),
            ("Ann! Ann! Over here!", "Ann! Over here!"),
            ("I, uh, I forgot.", "I forgot."),
        ],
    );
}

#[test]
fn interjections_are_removed_with_their_punctuation() {
    assert_strips(
        "en",
        &[
            ("Oh! You came.", "You came."),
            ("Oh, my God, it melted.", "It melted."),
            ("Oh, wow! Ewww! Mould!", "Mould!"),
            ("Wow, that was fast!", "That was fast!"),
            ("It fits. Wow. Thanks.", "It fits. Thanks."),
            ("It fits, wow!", "It fits!"),
            ("It fell. Oh no!", "It fell."),
            ("Ann, oh my God! Wh-who did it?", "Ann! Who did it?"),
        ],
    );
}

#[test]
fn fillers_leave_the_commas_that_the_sentence_needs() {
    assert_strips(
        "en",
        &[
            ("You should, uh, call her.", "You should call her."),
            ("I could, y'know, help you.", "I could help you."),
            ("She ordered, um, two coffees.", "She ordered two coffees."),
            ("It is late, uh, we should go.", "It is late, we should go."),
            (
                "I hope you can, uh, I really do.",
                "I hope you can, I really do.",
            ),
            ("If you can, uh, call me.", "If you can, call me."),
            ("Ann, um, come here.", "Ann, come here."),
            (
                "Buy apples, uh, pears, and figs.",
                "Buy apples, pears, and figs.",
            ),
            ("It is bigger, I mean, stronger.", "It is bigger, stronger."),
            ("It was, uh, green.", "It was green."),
            ("Take the, uh receipt.", "Take the receipt."),
            ("It was, like, green.", "It was green."),
            ("If it rains, um, call me.", "If it rains, call me."),
            ("Tell me about uh, the trip.", "Tell me about the trip."),
            ("Well uh, perhaps.", "Well, perhaps."),
            ("You uh, you left early.", "You, you left early."),
            ("I suppose, um.", "I suppose."),
            ("Fine, um. I-I will.", "Fine. I will."),
            ("It's just, um... Never mind.", "It's just... Never mind."),
            ("Uhhhh... um-uh, maybe.", "Maybe."),
        ],
    );
}

#[test]
fn capitalisation_quotes_and_symbols_are_preserved() {
    assert_strips(
        "en",
        &[
            ("um, no thanks", "no thanks"),
            ("UM, NO THANKS", "NO THANKS"),
            ("Um, iPhones break.", "iPhones break."),
            ("Um, élan is the word.", "Élan is the word."),
            ("Um, \"never\" is long.", "\"Never\" is long."),
            (
                "She said \"Um, go away. Ugh!\" and left.",
                "She said \"Go away.\" and left.",
            ),
            ("Take it (um, or not).", "Take it (or not)."),
            ("Thanks um :) bye", "Thanks :) bye"),
            ("It is uh -5 outside.", "It is -5 outside."),
            ("Wow! 😀 Nice.", "😀 Nice."),
            ("Done.\nUm, next.", "Done.\nNext."),
            ("Oh , my God ! It ’ s late .", "It ’ s late ."),
        ],
    );
}

#[test]
fn text_that_would_become_empty_is_unchanged() {
    let lexicon = Lexicon::built_in("en").unwrap();
    for text in [
        "Oh my God!",
        "Um... uh, wow!",
        "She said \"Wow!\" twice.",
        "",
        "?!",
    ] {
        let stripped = lexicon.strip_artifacts(text, &Artifact::ALL);
        assert!(matches!(stripped, Cow::Borrowed(borrowed) if borrowed == text));
    }
}

#[test]
fn ordinary_english_has_no_artifacts() {
    assert_no_artifacts(
        "en",
        &[
            "She had had enough.",
            "I know that that is true.",
            "What it is is a mess.",
            "I do do that.",
            "I told you you could.",
            "Give her her coat.",
            "If I were you, you would know.",
            "Log in in the morning.",
            "The check-in in May.",
            "Who did you talk to to get it?",
            "Bye-bye!",
            "It was so-so.",
            "A win-win, or fifty-fifty.",
            "That is a no-no.",
            "Ha ha ha.",
            "A well-known face.",
            "Re-read it, co-coach.",
            "From head-to-toe.",
            "A no-nonsense T-shirt.",
            "Get a C-clamp.",
            "It is spelt L-L-O-Y-D.",
            "A photo of Mei-Mei in Bora Bora.",
            "I like it.",
            "Do you know him?",
            "He is well.",
            "Well, I mean it.",
            "Fruit, like apples.",
            "It is very, very, very old.",
            "Again and again and again.",
            "This is Ann, Ann is new.",
            "Dial five five five, then 11-11.",
            "Thank God it's over!",
            "God knows.",
            "Oh, I see.",
            "Oh good!",
            "The wow factor!",
            "To err is human.",
            "She is in the ER.",
            "It is 5 um thick.",
            "Uh-huh.",
            "Uh huh.",
            "Mm-hmm.",
            "Nice, eh?",
            "See um.edu or mail uh@example.org.",
        ],
    );
}

#[test]
fn french_uses_its_own_word_lists() {
    assert_strips(
        "fr",
        &[
            ("Euh, je-je ne sais pas.", "Je ne sais pas."),
            ("Oh là là ! Ça brûle !", "Ça brûle !"),
            ("Mon Dieu, à quelle heure ?", "À quelle heure ?"),
            ("Tu devrais, euh, appeler.", "Tu devrais appeler."),
            ("C'est, euh, peut-peut-être vrai.", "C'est peut-être vrai."),
            ("Il a dit « Euh, non » hier.", "Il a dit « Non » hier."),
            ("Tu viens, euh ! Vite !", "Tu viens ! Vite !"),
        ],
    );
    assert_no_artifacts(
        "fr",
        &[
            "Nous nous levons tôt.",
            "Vous vous trompez.",
            "Voulez-vous vous asseoir ?",
            "Nous, nous restons.",
            "Elle, elle sait.",
            "Il faut le faire faire.",
            "On joue à cache-cache.",
            "Y a-t-il un train-train ?",
            "C'est très très bon.",
            "Un genre de film.",
            "Merci, Ben, à demain.",
            "Il est mince !",
            "Eh bien, oui.",
        ],
    );
}

#[test]
fn each_kind_is_stripped_and_counted_separately() {
    let lexicon = Lexicon::built_in("en").unwrap();
    let text = "Wow! Um, wh-what a day.";
    let stripped = Artifact::ALL.map(|kind| lexicon.strip_artifacts(text, &[kind]));
    assert_eq!(stripped[0], "Wow! Um, what a day.");
    assert_eq!(stripped[1], "Um, wh-what a day.");
    assert_eq!(stripped[2], "Wow! Wh-what a day.");
    assert_eq!(lexicon.strip_artifacts(text, &[]), text);

    let counts = ArtifactCounts::new(&lexicon, [text, "Uh, the um, thing.", "Plain."]);
    assert_eq!((counts.utterance_count, counts.any_kind_count), (3, 2));
    assert_eq!(Artifact::ALL.map(|kind| counts.kind_count(kind)), [1, 1, 2]);
}

#[test]
fn name_matches_serde_and_from_str() {
    for kind in Artifact::ALL {
        assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
        assert_eq!(kind.name().parse::<Artifact>().unwrap(), kind);
    }
}
