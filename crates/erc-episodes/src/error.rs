//! The sampler's errors.

/// The reason why episodes cannot be sampled. Each message gives the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// `shots` is 0.
    #[error("an episode needs a non-empty support set: set `shots` to 1 or more")]
    ZeroShots,
    /// `queries` is 0.
    #[error("an episode needs a non-empty query set: set `queries` to 1 or more")]
    ZeroQueries,
    /// `ways` is less than 2.
    #[error("an episode needs 2 classes: set `ways` to 2 or more, or omit it to use every class")]
    TooFewWays,
    /// `ways` exceeds the number of classes in the conversations.
    #[error(
        "`ways` is {ways}, but the conversations have only {class_count} classes: lower `ways`, or omit it to use every class"
    )]
    TooManyWays {
        /// The requested number of classes.
        ways: usize,
        /// The number of classes with at least one conversation.
        class_count: usize,
    },
    /// The conversations have fewer than two classes.
    #[error(
        "an episode needs 2 classes, but the conversations have {class_count}: add conversations with other labels"
    )]
    TooFewClasses {
        /// The number of classes with at least one conversation.
        class_count: usize,
    },
    /// A label is not below the label count.
    #[error(
        "conversation {conversation_index} has the label {label}, but there are only {label_count} labels: number them from 0"
    )]
    UnknownLabel {
        /// The index of the conversation.
        conversation_index: usize,
        /// The out-of-range label.
        label: usize,
        /// The number of labels.
        label_count: usize,
    },
    /// The support set leaves no conversation to query.
    #[error(
        "a {shots}-shot support set leaves no conversation to query: lower `shots`, or add labelled conversations"
    )]
    NoQuery {
        /// The requested number of support conversations per class.
        shots: usize,
    },
}
