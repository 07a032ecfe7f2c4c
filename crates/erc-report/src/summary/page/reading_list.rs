//! The conversations with the highest risk.

use anyhow::Result;

use super::markup::{
    Tone, escape_text, format_quantity, format_risk, render_label, render_name, render_section,
};
use crate::format::elide_middle;
use crate::summary::conversations::{ConversationSummary, CustomerTurn, Outcome, Summary};

const MAX_CONVERSATION_COUNT: usize = 10;
const MAX_QUOTE_LENGTH: usize = 500;
const MAX_MARKER_COUNT: usize = 40;

pub(super) fn render_reading_list(summary: &Summary) -> Result<String> {
    let conversations = summary.conversations.iter();
    let mut entries =
        Vec::from_iter(conversations.filter_map(|chat| Some((chat, chat.outcome.as_ref()?))));
    entries.sort_by(|(first_chat, first), (second_chat, second)| {
        (second.risk.total_cmp(&first.risk)).then(second_chat.start.cmp(&first_chat.start))
    });
    entries.truncate(MAX_CONVERSATION_COUNT);
    let mut quotes = vec![String::new(); entries.len()];
    if summary.with_text {
        let turns = entries
            .iter()
            .flat_map(|(_, outcome)| [outcome.worst_turn, outcome.get_final_turn()]);
        let texts = summary
            .chats
            .read_texts(&Vec::from_iter(turns.map(|turn| turn.row_index)))?;
        let outcomes = entries.iter().map(|(_, outcome)| outcome);
        quotes = outcomes
            .zip(texts.as_chunks().0)
            .map(|(outcome, texts)| render_quotes(outcome, texts))
            .collect();
    }
    let items = entries.iter().zip(&quotes);
    let items = String::from_iter(
        items.map(|(&(chat, outcome), quotes)| render_item(summary, chat, outcome, quotes)),
    );
    Ok(render_section(
        "reading-list",
        "Read these first",
        "The conversations with the highest risk. Each square is one of the customer’s messages.",
        &format!("<ol>\n{items}</ol>\n"),
    ))
}

fn render_item(
    summary: &Summary,
    chat: &ConversationSummary,
    outcome: &Outcome,
    quotes: &str,
) -> String {
    let details = [
        chat.start.map(|start| {
            start
                .format("%-d %b %Y, %H:%M")
                .to_string()
                .replace(", 00:00", "")
        }),
        (!chat.agent.is_empty()).then(|| render_name(&chat.agent)),
        Some(format_quantity(chat.turn_count, "message")),
    ];
    let details = Vec::from_iter(details.into_iter().flatten()).join(" · ");
    let emotions = [
        ("First", outcome.get_first_turn()),
        ("Worst", outcome.worst_turn),
        ("Last", outcome.get_final_turn()),
    ];
    let emotions = String::from_iter(emotions.map(|(name, turn)| {
        format!(
            "<div><dt>{name}</dt><dd>{}</dd></div>",
            render_label(summary, turn.label)
        )
    }));
    format!(
        "<li><span class=\"risk{}\">{}</span><div class=\"identity\"><b>{}</b><div class=\"note\">{details}</div></div>\
         <dl>{emotions}</dl>{}{quotes}</li>\n",
        if outcome.is_at_risk() { " at-risk" } else { "" },
        format_risk(Some(outcome.risk)),
        render_name(&chat.id),
        render_markers(summary, &outcome.turns),
    )
}

/// A square for each of the latest turns.
fn render_markers(summary: &Summary, turns: &[CustomerTurn]) -> String {
    let omitted_count = turns.len().saturating_sub(MAX_MARKER_COUNT);
    let markers = String::from_iter(turns[omitted_count..].iter().map(|turn| {
        let class = Tone::from_valence(summary.valences.get(turn.label)).get_class();
        let title = escape_text(summary.get_spelling(turn.label));
        format!(r#"<i class="{class}" title="{title}"></i>"#)
    }));
    let ellipsis = if omitted_count > 0 { "…" } else { "" };
    format!(r#"<div class="markers">{ellipsis}{markers}</div>"#)
}

fn render_quotes(outcome: &Outcome, [worst_text, final_text]: &[String; 2]) -> String {
    let render_quote = |name: &str, text: &str| {
        let text = escape_text(&elide_middle(text, MAX_QUOTE_LENGTH));
        format!(
            r#"<blockquote><span class="note">{name}</span><p dir="auto">{text}</p></blockquote>"#
        )
    };
    match outcome.worst_turn == outcome.get_final_turn() {
        true => render_quote("Last", final_text),
        false => render_quote("Worst", worst_text) + &render_quote("Last", final_text),
    }
}
