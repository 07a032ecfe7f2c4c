//! Context encoders: each utterance's vector → its vector within the conversation.

mod cesta;
mod config;
mod cosmic;
mod dialogue_rnn;
mod history;
mod interface;
mod recurrent;

pub use self::cesta::CestaConfig;
pub use self::config::ContextConfig;
pub use self::cosmic::{COMMONSENSE_RELATIONS, CosmicConfig};
pub use self::dialogue_rnn::DialogueRnnConfig;
pub(crate) use self::interface::{ContextEncoder, ContextInput};
pub use self::recurrent::{BiGruConfig, BiLstmConfig};
