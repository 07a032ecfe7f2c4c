//! One self-contained HTML page, without scripts.

mod breakdowns;
mod markup;
mod reading_list;
mod trend;

use anyhow::Result;

use self::breakdowns::{compute_tone_share, render_emotions, render_groups};
use self::markup::{
    Tone, escape_text, format_count, format_quantity, format_risk, format_share, render_name,
};
use self::reading_list::render_reading_list;
use self::trend::{find_date_range, render_trend};
use super::conversations::{AGENT, Grouping, Summary};
use super::groups::Totals;
use super::risk::RISK_THRESHOLD;

const TITLE: &str = "Customer emotion report";
const STYLE: &str = include_str!("style.css");

pub(super) fn render_page(summary: &Summary) -> Result<String> {
    let mut totals = Totals::default();
    summary
        .conversations
        .iter()
        .for_each(|chat| totals.add(chat));
    let (mut periods, mut breakdowns) = (Vec::new(), String::new());
    for (name, grouping) in &summary.groupings {
        match grouping {
            Grouping::Period(period) => periods.push(Some(*period)),
            _ => breakdowns += &render_groups(summary, name, *grouping),
        }
    }
    if breakdowns.is_empty()
        && summary
            .conversations
            .iter()
            .any(|chat| !chat.agent.is_empty())
    {
        breakdowns = render_groups(summary, AGENT, Grouping::Agent);
    }
    if periods.is_empty() {
        periods.push(None);
    }
    let trends = String::from_iter(
        periods
            .into_iter()
            .flat_map(|period| render_trend(summary, period, &totals)),
    );
    let file_name = &summary.chats.input().name;
    let dates = find_date_range(summary).map_or_else(String::new, |(first, last)| {
        format!(
            "{} to {} · ",
            first.format("%-d %B %Y"),
            last.format("%-d %B %Y")
        )
    });
    Ok(format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{TITLE}: {title_suffix}</title>
<style>
{STYLE}</style>
</head>
<body>
<header><h1>{TITLE}</h1><p class="note">{dates}{source}</p></header>
<main>
{headlines}{trends}<div class="columns">
{emotions}{breakdowns}</div>
{reading_list}</main>
<footer class="note">{footer}</footer>
</body>
</html>
"#,
        title_suffix = escape_text(file_name),
        source = render_name(file_name),
        headlines = render_headlines(summary, &totals),
        emotions = render_emotions(summary, &totals),
        reading_list = render_reading_list(summary)?,
        footer = render_footer(summary, &totals),
    ))
}

fn render_headlines(summary: &Summary, totals: &Totals) -> String {
    let message_count = summary
        .conversations
        .iter()
        .map(|chat| chat.turn_count)
        .sum();
    let figures = [
        (
            "Conversations",
            format_count(totals.conversation_count),
            format_quantity(message_count, "message"),
        ),
        (
            "At risk",
            format_share(totals.compute_share_at_risk()),
            format!(
                "{} may have ended badly",
                format_count(totals.at_risk_count)
            ),
        ),
        (
            "Mean risk",
            format_risk(totals.compute_mean_risk()),
            "from 0 to 1".to_owned(),
        ),
        (
            "Ended positively",
            format_share(compute_tone_share(summary, totals, Tone::Positive)),
            "by their last message".to_owned(),
        ),
    ];
    let figures = String::from_iter(figures.map(|(name, value, detail)| {
        format!("<div><dt>{name}</dt><dd class=\"figure\">{value}</dd><dd class=\"note\">{detail}</dd></div>\n")
    }));
    format!("<dl class=\"headlines\">\n{figures}</dl>\n")
}

fn render_footer(summary: &Summary, totals: &Totals) -> String {
    let mut sentences = vec![format!(
        "The risk is a score for ranking conversations, and not a probability. It rises with the \
         customer’s negative emotions, and falls when positive ones follow. A conversation is at \
         risk from {RISK_THRESHOLD}. Predicted emotions can be wrong, and agents handle different \
         cases, so read the conversations before you draw conclusions about a person."
    )];
    let undated = summary
        .conversations
        .iter()
        .filter(|chat| chat.start.is_none());
    let undated_count = undated.count();
    let caveats = [
        (
            totals.conversation_count - totals.rated_count,
            "Shares and means omit",
            "without a labelled message from the customer",
        ),
        (
            summary.roleless_count,
            "Every message without a known role counts as the customer’s in",
            "where no speaker has that role",
        ),
        (
            undated_count,
            "No trend includes the",
            "without a usable date",
        ),
    ];
    for (count, start, end) in caveats.into_iter().filter(|&(count, ..)| count > 0) {
        sentences.push(format!(
            "{start} {} {end}.",
            format_quantity(count, "conversation")
        ));
    }
    sentences.extend(summary.is_utc.then(|| "Times are in UTC.".to_owned()));
    sentences.push(match summary.with_text {
        true => "This page quotes customers’ messages.".to_owned(),
        false => "This page holds no message text.".to_owned(),
    });
    format!("<p>{}</p>", sentences.join(" "))
}
