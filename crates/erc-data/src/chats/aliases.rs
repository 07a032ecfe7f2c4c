//! Folded names of columns that have no role, but reveal a table's structure. Earlier names win.

pub(super) const MESSAGE_ID: &str =
    "utteranceid uttid messageid msgid commentid tweetid postid statusid idmessage iddumessage";
pub(super) const TURN_NUMBER: &str = "turn turnid turnidx turnindex turnnumber turnno turnnum \
    utteranceidx utteranceindex utterancenumber utteranceno messageindex messagenumber tour";
pub(super) const ANNOTATOR: &str = "annotator annotatorid annotatorname rater raterid worker \
    workerid coder coderid labeler labeller completedby annotateur";
pub(super) const REPLY_TARGET: &str = "inresponsetotweetid inreplytostatusid inreplytotweetid \
    inreplytoid inreplyto inresponseto replyto replytoid replytomessageid parentid parentmessageid \
    parentcommentid";
pub(super) const TIMESTAMP: &str = "timestamp sentat sent senttime sentdate datesent messagetime \
    messagedate messagetimestamp datetime horodatage dateheure dateetheure datedenvoi envoyele \
    postedat timestampms timestamputc ts";
/// In an annotation tool's export, these are the times of the labels.
pub(super) const CREATION_TIME: &str =
    "createdat created createdon createdtime createtime createddate createdutc creationdate creele";
pub(super) const DATE: &str = "date";
pub(super) const TIME: &str = "time heure";

/// Whether `name` is one of the space-separated `aliases`.
pub(super) fn contains_alias(aliases: &str, name: &str) -> bool {
    aliases.split_whitespace().any(|alias| alias == name)
}
