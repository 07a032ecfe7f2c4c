//! The tables by emotion and by group.

use std::cmp::Reverse;

use super::markup::{
    Tone, format_count, format_risk, format_share, render_bar, render_label, render_name,
    render_section,
};
use crate::summary::conversations::{Grouping, Outcome, Summary, TurnSelector};
use crate::summary::groups::{Group, Totals, group_conversations};

const MAX_GROUP_COUNT: usize = 30;

/// The share of conversations whose final emotion has `tone`.
pub(super) fn compute_tone_share(summary: &Summary, totals: &Totals, tone: Tone) -> Option<f64> {
    let counts = totals.final_counts.iter();
    let counts =
        counts.filter(|(label, _)| Tone::from_valence(summary.valences.get(**label)) == tone);
    totals.compute_share(counts.map(|(_, count)| count).sum())
}

pub(super) fn render_emotions(summary: &Summary, totals: &Totals) -> String {
    let selectors: [TurnSelector; 2] = [Outcome::get_first_turn, Outcome::get_final_turn];
    let mut counts = vec![[0; 2]; summary.vocabulary.labels.len()];
    for outcome in summary.conversations.iter().flat_map(|chat| &chat.outcome) {
        for (column, select_turn) in selectors.iter().enumerate() {
            counts[select_turn(outcome).label][column] += 1;
        }
    }
    let max_count = counts.iter().flatten().copied().fold(1, usize::max);
    let mut labels = Vec::from_iter((0..counts.len()).filter(|&label| counts[label] != [0; 2]));
    summary.sort_labels(&mut labels);
    let rows = String::from_iter(labels.into_iter().map(|label| {
        let class = Tone::from_valence(summary.valences.get(label)).get_class();
        let cells = String::from_iter(counts[label].map(|count| {
            let share = format_share(totals.compute_share(count));
            let bar = render_bar(&[(class, count as f64 / max_count as f64)]);
            format!(r#"<td><div class="meter"><span>{share}</span>{bar}</div></td>"#)
        }));
        format!(
            "<tr><th scope=\"row\">{}</th>{cells}</tr>\n",
            render_label(summary, label)
        )
    }));
    render_section(
        "emotions",
        "By emotion",
        "The emotions of the customers’ first and last messages.",
        &format!(
            "<table>\n<thead><tr><th>Emotion</th><th>First</th><th>Last</th></tr></thead>\n\
             <tbody>\n{rows}</tbody></table>\n"
        ),
    )
}

pub(super) fn render_groups(summary: &Summary, name: &str, grouping: Grouping) -> String {
    let mut groups = group_conversations(&summary.conversations, &[grouping]);
    let mut introduction = "The highest share at risk comes first.".to_owned();
    if groups.len() > MAX_GROUP_COUNT {
        let group_count = format_count(groups.len());
        introduction +=
            &format!(" These are the {MAX_GROUP_COUNT} largest of {group_count} groups.");
        groups.sort_by_key(|group| Reverse(group.totals.conversation_count));
        groups.truncate(MAX_GROUP_COUNT);
    }
    let get_share = |group: &Group| group.totals.compute_share_at_risk().unwrap_or(-1.0);
    groups.sort_by(|first, second| get_share(second).total_cmp(&get_share(first)));
    let rows = String::from_iter(groups.iter().map(|group| render_group(summary, group)));
    let legend = String::from_iter(Tone::ALL.map(|tone| {
        format!(
            r#"<span class="label {}">{}</span> "#,
            tone.get_class(),
            tone.get_name()
        )
    }));
    let name = render_name(name);
    render_section(
        "groups",
        &format!("By {name}"),
        &introduction,
        &format!(
            "<table>\n<thead><tr><th>{name}</th><th class=\"number\">Chats</th><th class=\"number\">At risk</th>\
             <th class=\"number wide-only\">Mean risk</th><th class=\"tones\">Last message</th></tr></thead>\n\
             <tbody>\n{rows}</tbody></table>\n<p class=\"legend note\">{legend}</p>\n"
        ),
    )
}

fn render_group(summary: &Summary, Group { keys, totals }: &Group) -> String {
    let name = match keys[0].as_str() {
        "" => r#"<span class="note">Unknown</span>"#.to_owned(),
        key => render_name(key),
    };
    let segments = Tone::ALL.map(|tone| {
        (
            tone.get_class(),
            compute_tone_share(summary, totals, tone).unwrap_or_default(),
        )
    });
    format!(
        "<tr><th scope=\"row\">{name}</th><td class=\"number\">{}</td><td class=\"number\"><b>{}</b></td>\
         <td class=\"number wide-only\">{}</td><td class=\"tones\">{}</td></tr>\n",
        format_count(totals.conversation_count),
        format_share(totals.compute_share_at_risk()),
        format_risk(totals.compute_mean_risk()),
        render_bar(&segments),
    )
}
