//! Correlates the visitor's emotions with the satisfaction level of the conversation.

use std::collections::{BTreeMap, BTreeSet};

use erc_data::{Conversation, Rating, Role, Turn};
use erc_metrics::statistics::compute_pearson_r;
use serde::Serialize;

/// A scale from 0 to 10 has this many.
const MAX_LEVELS: usize = 11;
const BIN_COUNT: usize = 5;

/// Figure 3 of Guibon et al. (2021).
#[derive(Serialize)]
pub(super) struct Correlations {
    /// The number of conversations that have a satisfaction level and a labelled turn.
    pub conversations: usize,
    /// False if no speaker is recognised as a visitor, in which case all turns count.
    pub visitors_only: bool,
    /// Whether each level is the lower bound of a quintile, because the scale has too many values.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_binned: bool,
    /// Between an emotion's presence and a level of satisfaction. `None` if either never varies.
    pub r: BTreeMap<String, BTreeMap<Rating, Option<f64>>>,
}

impl Correlations {
    pub(super) fn new<'a>(
        conversations: impl Iterator<Item = &'a Conversation>,
        emotions: &[String],
    ) -> Option<Self> {
        let labelled =
            conversations.filter(|chat| chat.turns.iter().any(|turn| turn.label.is_some()));
        let rated: Vec<_> = labelled
            .filter_map(|chat| Some((&chat.turns, chat.satisfaction?)))
            .collect();
        let is_visitor_turn = |turn: &Turn| Role::from_turn(turn) == Some(Role::Visitor);
        let visitors_only = rated
            .iter()
            .any(|(turns, _)| turns.iter().any(is_visitor_turn));
        let collect_emotions = |&(turns, level): &(&'a Vec<Turn>, Rating)| {
            let turns = turns
                .iter()
                .filter(|turn| !visitors_only || is_visitor_turn(turn));
            let labels = turns.filter_map(|turn| turn.label.as_ref());
            (BTreeSet::from_iter(labels), level)
        };
        let mut chats: Vec<_> = rated.iter().map(collect_emotions).collect();
        let mut ratings = Vec::from_iter(chats.iter().map(|&(_, level)| level));
        ratings.sort_unstable();
        let mut levels = BTreeSet::from_iter(ratings.iter().copied());
        let is_binned = levels.len() > MAX_LEVELS;
        if is_binned {
            levels = (0..BIN_COUNT)
                .map(|bin| ratings[bin * ratings.len() / BIN_COUNT])
                .collect();
            for (_, level) in &mut chats {
                *level = levels
                    .range(..=*level)
                    .next_back()
                    .copied()
                    .unwrap_or(*level);
            }
        }
        let by_level = |emotion: &String| {
            let compute_r = |&level: &Rating| {
                let pairs = chats
                    .iter()
                    .map(|(labels, other)| (labels.contains(emotion), *other == level));
                (level, compute_pearson_r(pairs))
            };
            (emotion.clone(), levels.iter().map(compute_r).collect())
        };
        (!chats.is_empty() && !emotions.is_empty()).then(|| Self {
            conversations: chats.len(),
            visitors_only,
            is_binned,
            r: emotions.iter().map(by_level).collect(),
        })
    }
}
