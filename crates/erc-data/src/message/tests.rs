use std::borrow::Cow;

use super::{extract_body, extract_sentences};
use crate::normalise_text;
use crate::testing::{TEXT_PIECES, generate_texts};

/// Text that follows a message and is removed whole.
const TRAILERS: &[&str] = &[
    "On Mon 3 Nov, John wrote:\n> This is a disgrace",
    "On Mon, Nov 3, 2025 at 10:02 AM Help Desk <help@example.org>\nwrote:\n\nWe are sorry!",
    "Le lun. 3 nov. 2025 à 10:02, Marie <m@example.org> a écrit\u{a0}:\nC'est une honte",
    "Am 03.11.2025 um 10:02 schrieb Max Muster <m@example.org>:\n> Frechheit",
    "El lun, 3 nov 2025 a las 10:02, Ana (<a@example.org>) escribió:\nQué vergüenza",
    "Em seg., 3 de nov. de 2025 às 10:02, Ana escreveu:\nQue absurdo",
    "Il giorno lun 3 nov 2025 alle ore 10:02 Ugo ha scritto:\nVergogna",
    "Op ma 3 nov 2025 om 10:02 schreef Jan:\nSchandalig",
    "-----Original Message-----\nYou are useless",
    "---------- Forwarded message ---------\nYou are useless",
    "##- Please type your reply above this line -##\nYou are useless",
    "________________\nFrom: Ann\nSent: Monday\nTo: Help\nSubject: Kettle\n\nYou are useless",
    "De : Ann\nEnvoyé : lundi\nÀ : Aide\nObjet : Colis\n\nC'est une honte",
    "Von: Ann\nDatum: Montag\nBetreff: Paket\n\nFrechheit",
    "Regards,\nJane Smith, Office Manager, 12 Baker Street, Leeds.\nThis email and any attachments \
     are confidential. If you have received it in error please notify the sender.",
    "Cordialement,\nMarie Dupont | Responsable achats | 06 12 34 56 78\nCe message et ses pièces \
     jointes sont confidentiels. Merci de le supprimer.",
    "Mit freundlichen Grüßen\nDr. Max Muster\nMuster GmbH\nDiese E-Mail enthält vertrauliche \
     und/oder rechtlich geschützte Informationen.",
    "Atenciosamente,\nAna da Silva\nana@example.org",
    "Met vriendelijke groet,\nJan van Dijk",
    "-- \nJane Smith | jane@example.org",
    "Sent from my iPhone",
    "Von meinem iPhone gesendet",
    "Get Outlook for iOS",
    "Best regards,\nJ. Smith\nSent from my iPad\n\nOn 3 Nov 2025, at 10:02, Help wrote:\n> Sorry",
];

#[test]
fn quotes_and_signatures_are_removed_with_or_without_line_breaks() {
    for body in ["All sorted now, thank you!", "On 2 May it broke again"] {
        for trailer in TRAILERS {
            let email = format!("{body}\n\n{trailer}");
            for text in [normalise_text(&email), email.replace('\n', "\r\n"), email] {
                assert_eq!(extract_body(&text), body, "{text:?}");
                assert_eq!(extract_sentences(&text), [body], "{text:?}");
            }
        }
    }
}

#[test]
fn ordinary_messages_are_borrowed_whole() {
    for text in [
        "Give my regards to your mother",
        "Bye. Regards to your mother",
        "Thanks, that worked",
        "It works. Thanks, John",
        "It works\nThanks,\nbut it is slow",
        "> 5 days late",
        "It is\n> 5 days late",
        "Still broken\n>:(",
        "he wrote: go away",
        "Hello. On 3 May at 10:30 you wrote: refund sent. That was a lie",
        "Hello. On 3 May, John wrote: refund sent. That was a lie",
        "I <3 R&D ",
        "Book this. From: Paris To: Rome Date: 3 May",
        "I paid. Sent from my bank on Monday",
        "I tried. Sent from my iPhone but it never arrived",
        "Listen. Sincerely, I hate it",
        "Fix it. Regards, a furious customer",
        "Hola. Saludos, Tengo un problema",
        "I AM SINCERELY DISAPPOINTED",
        "Too dear. Get iPhone 15",
        "Wait. -- Ann, Bob",
        "Hello. This message was confidential and you sent it to the wrong recipient!",
        "Hello. The information I sent was confidential and not intended for him.",
    ] {
        assert!(
            matches!(extract_body(text), Cow::Borrowed(body) if body == text),
            "{text:?}"
        );
    }
}

#[test]
fn new_text_after_a_quote_or_a_signature_is_kept() {
    for (text, expected) in [
        (
            "On 3 May, Ann wrote:\n> Is it on?\nYes.\n> 2 lights?\n>\nNo!",
            "Yes.|No!",
        ),
        (
            "Hi.\nThanks,\nJane\nP.S. Never again!",
            "Hi.|P.S. Never again!",
        ),
        (
            "Hi. Regards, Jane Smith PS: Never again",
            "Hi.|PS: Never again",
        ),
        ("Hi.\n-- \nJane\nwe sell kettles\nPS Hurry", "Hi.|PS Hurry"),
        (
            "Hi. Regards, Jane. Terrible service.",
            "Hi.|Terrible service.",
        ),
        (
            "Hi.\nRegards,\nJane\nWORST SHOP EVER",
            "Hi.|WORST SHOP EVER",
        ),
        ("Hi.\nRegards,\nJane\n😡", "Hi.|😡"),
        (
            "<p>Hi</p><blockquote>a<blockquote>b</blockquote>c</blockquote>Bye",
            "Hi|Bye",
        ),
        (
            "Hi<div class=\"gmail_quote\"><div>a</div>b</div>Caf&eacute;",
            "Hi|Café",
        ),
        (
            "<div class=gmail_quote>On 3 May, Ann wrote:<blockquote>a</blockquote>No!</div>",
            "No!",
        ),
        ("Hi<BLOCKQUOTE>unclosed", "Hi"),
    ] {
        assert_eq!(extract_sentences(text).join("|"), expected, "{text:?}");
    }
}

#[test]
fn a_message_with_nothing_new_is_its_own_sentence() {
    for text in [
        "",
        " ",
        "> One. Two.",
        "<br>",
        "-----Original Message-----\nHi. Bye.",
    ] {
        assert_eq!(extract_body(text), text);
        assert_eq!(extract_sentences(text), [text]);
    }
}

#[test]
fn sentences_end_at_punctuation_and_unwrapped_line_breaks() {
    for (text, expected) in [
        ("It broke.  Why?! Fix it", "It broke.|Why?!|Fix it"),
        ("hello\nit broke\r\n\r\nhelp", "hello|it broke|help"),
        (
            "Ask Mr. Smith for 3.50 euros.",
            "Ask Mr. Smith for 3.50 euros.",
        ),
        (
            "See https://example.org/?Id=1. Thanks",
            "See https://example.org/?Id=1.|Thanks",
        ),
        ("1. Open it\n12345\nNo! :(", "1. Open it 12345|No! :("),
        ("Great! 🙄", "Great!|🙄"),
        ("???", "???"),
        ("坏了。我很生气！", "坏了。|我很生气！"),
        (
            "The courier came last week and left the box with my neighbour on\nTuesday, and I am \
             not at all happy about the state\nof it.\nCall me",
            "The courier came last week and left the box with my neighbour on Tuesday, and I am \
             not at all happy about the state of it.|Call me",
        ),
    ] {
        assert_eq!(extract_sentences(text).join("|"), expected, "{text:?}");
    }
}

#[test]
fn a_run_of_over_sixty_words_is_split_evenly() {
    for (word_count, expected) in [(60, &[60][..]), (61, &[30, 31]), (95, &[31, 32, 32])] {
        let sentences = extract_sentences(&"word ".repeat(word_count));
        let lengths = sentences.iter().map(|piece| piece.split(' ').count());
        assert_eq!(Vec::from_iter(lengths), expected);
    }
}

#[test]
fn random_text_yields_sentences_that_cover_its_body() {
    let email_pieces = "\n|\n> |\r|\n-- \n| On 3 May 10:02 | Ann | wrote:| schrieb |Regards,| P.S. |\
        <blockquote>|</blockquote>|<p>|&amp;|From: |Sent: |To: | This email | confidential|://";
    let pieces = Vec::from_iter(email_pieces.split('|').chain(TEXT_PIECES.iter().copied()));
    let remove_spaces = |text: &str| String::from_iter(text.split_whitespace());
    for text in generate_texts(&pieces) {
        let (body, sentences) = (extract_body(&text), extract_sentences(&text));
        assert!(!sentences.is_empty(), "{text:?}");
        assert_eq!(
            remove_spaces(&sentences.concat()),
            remove_spaces(&body),
            "{text:?}"
        );
        let has_blank = sentences.iter().any(|sentence| sentence.trim().is_empty());
        assert_eq!(has_blank, text.trim().is_empty(), "{text:?}");
    }
}

/// In quadratic time this would take many minutes.
#[test]
fn long_repetitive_text_takes_linear_time() {
    for unit in [
        ")",
        " ",
        "\n",
        "-",
        "\n>",
        "\n>1\na",
        "<blockquote>",
        "\nRegards,\nAnn",
    ] {
        let text = format!("Start.{}", unit.repeat(100_000 / unit.len()));
        assert!(
            extract_sentences(&text)[0].starts_with("Start."),
            "{unit:?}"
        );
    }
}
