//! The fixed phrases of emails, in the main European languages.

use std::sync::OnceLock;

use super::words::split_words;

/// Lower-case phrases, which match whole words in any case. A final `*` matches any word ending.
pub(super) struct PhraseSet {
    /// The phrases, separated by `|`.
    source: &'static str,
    /// Sorted, for a binary search by the first character.
    phrases: OnceLock<Vec<&'static str>>,
}

impl PhraseSet {
    const fn new(source: &'static str) -> Self {
        let phrases = OnceLock::new();
        Self { source, phrases }
    }

    /// The rest of `text` after the longest phrase that it starts with.
    pub fn strip_prefix<'a>(&self, text: &'a str) -> Option<&'a str> {
        let phrases = self.phrases.get_or_init(|| {
            let mut phrases = Vec::from_iter(self.source.split('|'));
            phrases.sort_unstable();
            phrases
        });
        let initial = fold_character(text.chars().next()?);
        let first = phrases.partition_point(|phrase| phrase.chars().next() < Some(initial));
        (phrases[first..].iter())
            .take_while(|phrase| phrase.starts_with(initial))
            .filter_map(|phrase| strip_phrase(text, phrase))
            .min_by_key(|rest| rest.len())
    }

    pub fn is_prefix_of(&self, text: &str) -> bool {
        self.strip_prefix(text).is_some()
    }

    /// How many words of `text` start a phrase.
    pub fn count_matches(&self, text: &str) -> usize {
        split_words(text)
            .filter(|word| self.is_prefix_of(&text[word.start..]))
            .count()
    }
}

fn fold_character(character: char) -> char {
    match character {
        '’' => '\'',
        _ if character.is_whitespace() => ' ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}

fn strip_phrase<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let mut characters = text.chars();
    for expected in phrase.chars() {
        if expected == '*' {
            return Some(characters.as_str());
        }
        if fold_character(characters.next()?) != expected {
            return None;
        }
    }
    let rest = characters.as_str();
    let splits_word =
        phrase.ends_with(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric);
    (!splits_word).then_some(rest)
}

/// The word before the date in "On DATE, NAME wrote:".
pub(super) static DATE_PREPOSITIONS: PhraseSet =
    PhraseSet::new("on|le|am|el|em|no dia|il|op|den|på|w dniu|dnia|dne");
pub(super) static WEEKDAY_ABBREVIATIONS: PhraseSet = PhraseSet::new(
    "mon|tue|wed|thu|fri|sat|sun|lun|mar|mer|jeu|ven|sam|dim|mié|jue|vie|sáb|dom|gio|sab|\
    seg|ter|qua|qui|sex|mo.|di.|mi.|do.|fr.|sa.|so.",
);
pub(super) static VERBS_AFTER_AUTHOR: PhraseSet = PhraseSet::new(
    "wrote|a écrit|a ecrit|escribió|escribio|escreveu|ha scritto|geschrieben|\
    het volgende geschreven|napisał|napisała|napisał(a)|pisze|napsal(a)|va escriure",
);
pub(super) static VERBS_BEFORE_AUTHOR: PhraseSet = PhraseSet::new("schrieb|schreef|skrev");

/// The titles between dashes, as in "-----Original Message-----".
pub(super) static QUOTE_TITLES: PhraseSet = PhraseSet::new(
    "original message|forwarded message|reply message|reply above this line|\
    please reply above this line|please type your reply above this line|message d'origine|\
    message original|message transféré|ursprüngliche nachricht|original-nachricht|\
    originalnachricht|weitergeleitete nachricht|mensaje original|mensaje reenviado|\
    mensagem original|mensagem encaminhada|messaggio originale|messaggio inoltrato|\
    oorspronkelijk bericht|origineel bericht|doorgestuurd bericht|wiadomość oryginalna|\
    oryginalna wiadomość|ursprungligt meddelande",
);
pub(super) static FORWARD_INTRODUCTIONS: PhraseSet = PhraseSet::new(
    "begin forwarded message:|début du message réexpédié|anfang der weitergeleiteten nachricht:|\
    inicio del mensaje reenviado:|início da mensagem encaminhada:|inizio messaggio inoltrato:",
);
pub(super) static SENDER_HEADERS: PhraseSet = PhraseSet::new("from|de|von|da|van|od|från|fra");
pub(super) static SENT_HEADERS: PhraseSet = PhraseSet::new(
    "sent|envoyé|envoyé le|gesendet|enviado|enviado el|enviada|enviada em|enviado em|inviato|\
    verzonden|wysłano|skickat|sendt",
);
pub(super) static DATE_HEADERS: PhraseSet = PhraseSet::new("date|datum|fecha|data|dato");
pub(super) static RECIPIENT_HEADERS: PhraseSet = PhraseSet::new("to|à|a|an|para|aan|do|till|til");
pub(super) static SUBJECT_HEADERS: PhraseSet =
    PhraseSet::new("subject|objet|sujet|betreff|asunto|assunto|oggetto|onderwerp|temat|ämne|emne");

pub(super) static SIGN_OFFS: PhraseSet = PhraseSet::new(
    "regards|best regards|kind regards|kindest regards|warm regards|warmest regards|with regards|\
    with best regards|with kind regards|thanks and regards|thanks & regards|sincerely|\
    yours sincerely|sincerely yours|yours faithfully|yours truly|\
    cordialement|bien cordialement|très cordialement|cdlt|cdt|bien à vous|salutations|\
    sincères salutations|meilleures salutations|salutations distinguées|\
    mit freundlichen grüßen|mit freundlichen grüssen|mit freundlichen gruessen|\
    mit freundlichem gruß|mit besten grüßen|freundliche grüße|freundliche grüsse|viele grüße|\
    beste grüße|liebe grüße|schöne grüße|gruß|mfg|hochachtungsvoll|\
    atentamente|saludos|un saludo|saludos cordiales|un cordial saludo|cordialmente|\
    atenciosamente|att,|atte,|cumprimentos|melhores cumprimentos|com os melhores cumprimentos|\
    cordiali saluti|distinti saluti|saluti|un saluto|\
    met vriendelijke groet|met vriendelijke groeten|vriendelijke groeten|groeten|mvg|hoogachtend|\
    pozdrawiam|z poważaniem|med vänliga hälsningar|med vänlig hälsning|med venlig hilsen|\
    med vennlig hilsen|mvh",
);
/// Sign-offs that are also ordinary speech, so they need a comma and a line of their own.
pub(super) static INFORMAL_SIGN_OFFS: PhraseSet = PhraseSet::new(
    "thanks,|thank you,|many thanks,|best,|all the best,|best wishes,|cheers,|yours,|merci,|\
    danke,|vielen dank,|gracias,|obrigado,|obrigada,|abraços,|grazie,|bedankt,",
);
/// The words before a mail client's name, as in "Sent from my iPhone".
pub(super) static CLIENT_INTRODUCTIONS: PhraseSet = PhraseSet::new(
    "sent from|sent from my|sent with|envoyé de mon|envoyé depuis mon|envoyé depuis|\
    envoyé à partir de|von meinem|gesendet von|gesendet von meinem|enviado desde mi|\
    enviado desde|enviado do meu|enviado de meu|enviado do|inviato da|inviato dal mio|\
    verzonden vanaf mijn|verstuurd vanaf mijn|wysłane z|wysłane z mojego|skickat från min|\
    get outlook for|obtenir outlook pour|obtener outlook para|obter o outlook para",
);
pub(super) static CLIENTS: PhraseSet = PhraseSet::new(
    "iphone|iphone gesendet|iphone'a|ipad|ipad gesendet|ios|android|samsung|samsung galaxy smartphone|\
    galaxy|huawei|blackberry|\
    smartphone|mobile device|proton mail|yahoo mail|mail for|outlook for|outlook pour|\
    outlook para|outlook für|outlook per",
);
pub(super) static POSTSCRIPTS: PhraseSet =
    PhraseSet::new("p.s|p. s.|ps|p.p.s|pps|p.d|pd:|n.b|nb:|post-scriptum");

pub(super) static DISCLAIMER_SUBJECTS: PhraseSet = PhraseSet::new(
    "this email|this e-mail|this message|this communication|this transmission|the information|\
    the content*|confidentiality notice|confidentiality note|disclaimer|legal notice|\
    if you are not the intended|if you have received this|ce message|ce courriel|cet e-mail|\
    cet email|ce mail|les informations|diese e-mail|diese email|diese nachricht|der inhalt|\
    este mensaje|este correo|la información|aviso legal|esta mensagem|este e-mail|este email|\
    as informações|questo messaggio|questa e-mail|questa email|le informazioni|dit bericht|\
    deze e-mail|de informatie|ta wiadomość",
);
pub(super) static LEGAL_TERMS: PhraseSet = PhraseSet::new(
    "confiden*|privileg*|addressee*|intended|recipient*|attachments|prohibited|unauthori*|\
    in error|notify the sender|destinat*|pièces jointes|par erreur|interdit*|vertraulich*|\
    geschützte|adressat*|empfänger*|irrtümlich*|adjuntos|por error|prohibid*|anexos|por engano|\
    proibid*|sigilos*|riservat*|allegati|per errore|vertrouwelijk*|geadresseerde*|uitsluitend|\
    poufn*|adresat*",
);
pub(super) static PRINT_NOTICES: PhraseSet = PhraseSet::new(
    "please consider the environment before printing|pensez à l'environnement avant d'imprimer|\
    bitte denken sie an die umwelt, bevor|antes de imprimir, pense no meio ambiente|\
    antes de imprimir, piense en el medio ambiente",
);
/// A disclaimer has none of these first-person words.
pub(super) static FIRST_PERSON_WORDS: PhraseSet = PhraseSet::new(
    "i'*|my|me|je|j'*|mon|mes|ich|mein*|mir|yo|mi|mis|eu|meu|minha|io|mio|mia|ik|mijn",
);
/// Names, job titles and addresses have none of these words.
pub(super) static PROSE_WORDS: PhraseSet = PhraseSet::new(
    "i|you|your|we|it|is|are|this|not|never|very|please|je|j'*|vous|est|c'est|pas|ich|sie|ist|\
    nicht|estoy|tengo|necesito|quiero|não|estou|preciso|quero|sono|non|ik|niet",
);
/// Lower-case words that names and job titles do have.
pub(super) static NAME_PARTICLES: PhraseSet =
    PhraseSet::new("of|and|for|de|du|des|la|et|rue|da|do|dos|del|di|van|von|der|und|y|e|tel|tél");
/// A full stop after these words ends no sentence.
pub(super) static ABBREVIATIONS: PhraseSet = PhraseSet::new(
    "m.|mr.|mrs.|ms.|dr.|prof.|st.|mme.|mlle.|sr.|sra.|dra.|sig.|hr.|dhr.|nr.|ref.|réf.|tel.|vs.|\
    e.g.|i.e.|z.b.|bzw.|p.s.|p.d.|n.b.",
);
