//! The sides of a support chat.

use std::collections::HashMap;
use std::sync::LazyLock;

use erc_io::fold_name;

use crate::Turn;

/// What a speaker is to a support chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Who asks for help.
    Visitor,
    /// Who answers.
    Operator,
    /// The platform's automatic messages.
    Alert,
}

/// The folded names of each role.
const ROLE_NAMES: [(Role, &str); 3] = [
    (
        Role::Visitor,
        "visitor visiteur visiteuse customer client cliente user utilisateur utilisatrice usager \
         enduser utilisateurfinal requester requestor demandeur contact lead guest caller buyer \
         shopper consumer consommateur acheteur subscriber abonne human inbound incoming entrant \
         kunde kundin besucher benutzer usuario visitante utente klant",
    ),
    (
        Role::Operator,
        "operator operateur operatrice agent agente advisor adviser conseiller conseillere \
         assistant support admin administrator administrateur staff teammate representative rep \
         csr supportagent liveagent humanagent lightagent customerservice customersupport \
         serviceclient helpdesk technician technicien teleconseiller supervisor superviseur \
         moderator moderateur employee seller vendeur outbound outgoing sortant mitarbeiter \
         berater operador operatore asesor atendente medewerker",
    ),
    (
        Role::Alert,
        "alert alerte system systeme notification bot chatbot robot automation automated \
         automate automatique autoreply autoresponder trigger workflow virtualagent \
         virtualassistant agentvirtuel assistantvirtuel sistema",
    ),
];

static ROLES_BY_NAME: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| {
    let roles = ROLE_NAMES.into_iter();
    roles
        .flat_map(|(role, names)| names.split(' ').map(move |name| (name, role)))
        .collect()
});

impl Role {
    /// The role that a role cell or a speaker's name usually means. A number may follow it.
    pub fn from_speaker(speaker: &str) -> Option<Self> {
        let name = fold_name(speaker);
        ROLES_BY_NAME.get(strip_number(&name)).copied()
    }

    /// The role of the turn's role cell, or else of its speaker.
    pub fn from_turn(turn: &Turn) -> Option<Self> {
        Self::from_speaker(turn.get_role_name())
    }

    /// The vocabulary of the models that were saved before turns had roles. It must not change,
    /// since their predictions depend on it.
    pub fn from_legacy_speaker(speaker: &str) -> Option<Self> {
        match strip_number(&fold_name(speaker)) {
            "visitor" | "visiteur" | "visiteuse" | "customer" | "client" | "cliente" | "user"
            | "utilisateur" | "utilisatrice" | "usager" => Some(Self::Visitor),
            "operator" | "operateur" | "operatrice" | "agent" | "agente" | "advisor"
            | "adviser" | "conseiller" | "conseillere" | "assistant" | "support" => {
                Some(Self::Operator)
            }
            "alert" | "alerte" | "system" | "systeme" | "notification" => Some(Self::Alert),
            _ => None,
        }
    }

    /// The name that messages use, which `--role` accepts.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Visitor => "customer",
            Self::Operator => "agent",
            Self::Alert => "bot",
        }
    }
}

fn strip_number(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_speaker_names_map_to_roles() {
        for (speaker, role) in [
            (" Visiteur", Some(Role::Visitor)),
            ("OPÉRATEUR", Some(Role::Operator)),
            ("agent_12", Some(Role::Operator)),
            ("Système", Some(Role::Alert)),
            ("End-User", Some(Role::Visitor)),
            ("admin", Some(Role::Operator)),
            ("bot", Some(Role::Alert)),
            ("Joey", None),
            ("", None),
        ] {
            assert_eq!(Role::from_speaker(speaker), role, "{speaker}");
        }
    }
}
