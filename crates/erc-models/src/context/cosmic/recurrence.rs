//! COSMIC's state updates, in one direction.

use erc_kernels::{Direction, Pass, Ragged, Staging};
use tch::Tensor;

use super::config::{COMMONSENSE_RELATIONS, CosmicConfig};
use super::participants::{Participants, Roles};
use crate::batch::Batch;
use crate::context::history::{History, take_rows};
use crate::layers::{GruCell, GruSteps, Linear, Packed};
use crate::weights::Builder;

pub(super) struct Recurrence {
    context: GruCell,
    /// Makes each context state's key, which later utterances are matched with.
    attention: Linear,
    internal: GruCell,
    external: GruCell,
    intent: GruCell,
    emotion: GruCell,
}

/// A recurrence's layers during one pass.
struct Cells<'a> {
    context: GruSteps<'a>,
    attention: &'a Linear,
    internal: GruSteps<'a>,
    external: GruSteps<'a>,
    intent: GruSteps<'a>,
    emotion: GruSteps<'a>,
}

/// The states of the conversations that are still running, the longest first.
struct States {
    /// The context states so far, and their keys.
    history: History,
    keys: History,
    /// `[conversations, width]` each
    context: Tensor,
    emotion: Tensor,
    /// `[participants, width]` each
    internal: Tensor,
    external: Tensor,
    intent: Tensor,
}

impl Recurrence {
    pub(super) fn new(
        config: &CosmicConfig,
        builder: &mut Builder,
        name: &str,
        relation_width: usize,
    ) -> Self {
        let CosmicConfig {
            projection,
            context,
            internal,
            external,
            intent,
            emotion,
            ..
        } = *config;
        let attention = Linear::new(builder, &format!("{name}.attention"), [context, projection]);
        let mut create_cell = |part, sizes| GruCell::new(builder, &format!("{name}.{part}"), sizes);
        Self {
            attention,
            context: create_cell("context", [projection + internal + external, context]),
            internal: create_cell("internal", [context + relation_width, internal]),
            external: create_cell(
                "external",
                [context + projection + relation_width, external],
            ),
            intent: create_cell("intent", [relation_width + internal, intent]),
            emotion: create_cell(
                "emotion",
                [projection + internal + external + intent, emotion],
            ),
        }
    }

    fn create_initial_states(
        &self,
        conversation_count: usize,
        step_count: usize,
        participant_count: usize,
    ) -> States {
        let context = self.context.create_zero_state(conversation_count);
        let key_size = [conversation_count as i64, self.attention.bias.size()[0]];
        let key = Tensor::zeros(key_size, (context.kind(), context.device()));
        States {
            history: History::new(&context, step_count),
            keys: History::new(&key, step_count),
            context,
            emotion: self.emotion.create_zero_state(conversation_count),
            internal: self.internal.create_zero_state(participant_count),
            external: self.external.create_zero_state(participant_count),
            intent: self.intent.create_zero_state(participant_count),
        }
    }

    fn prepare_cells(&self, pass: &Pass) -> Cells<'_> {
        Cells {
            context: self.context.prepare_steps(pass),
            attention: &self.attention,
            internal: self.internal.prepare_steps(pass),
            external: self.external.prepare_steps(pass),
            intent: self.intent.prepare_steps(pass),
            emotion: self.emotion.prepare_steps(pass),
        }
    }

    /// `[turns, projection]` utterances and `[turns, 5 × relation width]` commonsense → `[turns, emotion]`
    pub(super) fn plan<'a>(
        &'a self,
        batch: &Batch,
        conversations: &Ragged,
        direction: Direction,
        staging: &mut Staging,
    ) -> impl FnOnce(&Tensor, &Tensor, &Pass) -> Tensor + use<'a> {
        let packed = Packed::plan(conversations, direction, staging);
        let participants = Participants::plan(batch, &packed, staging);
        let (count, step_count) = (conversations.segments.len(), conversations.max_length);
        move |utterances, commonsense, pass| {
            let [utterances, commonsense] =
                [utterances, commonsense].map(|all| packed.split(all, pass));
            let (cells, mut emotions) = (self.prepare_cells(pass), Vec::new());
            let mut states =
                self.create_initial_states(count, step_count, participants.count_rows());
            for (step, roles) in participants.split_steps(&packed, pass).iter().enumerate() {
                states = cells.update_states(
                    &states,
                    &utterances[step],
                    &commonsense[step],
                    roles,
                    pass,
                );
                emotions.push(states.emotion.shallow_clone());
            }
            packed.join(&emotions, pass)
        }
    }
}

impl Cells<'_> {
    /// One turn of each running conversation.
    fn update_states(
        &self,
        states: &States,
        utterances: &Tensor,
        commonsense: &Tensor,
        roles: &Roles,
        pass: &Pass,
    ) -> States {
        let (count, participant_count) = (utterances.size()[0], roles.input_rows.size()[0]);
        let relations = commonsense.chunk(COMMONSENSE_RELATIONS.len() as i64, 1);
        let [x_intent, x_effect, x_react, o_effect, o_react] =
            std::array::from_fn(|index| &relations[index]);
        let concatenate = |parts: &[&Tensor]| Tensor::cat(parts, 1);
        let select_speakers = |all: &Tensor| all.index_select(0, &roles.speakers);
        // The speaker and the listeners share a GRU, and differ in the commonsense vector that it reads.
        let update_participants =
            |cell: &GruSteps, all: &Tensor, shared: &Tensor, by_role: [&Tensor; 2]| {
                let inputs =
                    Tensor::cat(&by_role.map(|vectors| concatenate(&[shared, vectors])), 0);
                cell.forward_shared(
                    &inputs,
                    &roles.input_rows,
                    &take_rows(all, participant_count),
                )
            };

        let [history, keys] =
            [&states.history, &states.keys].map(|all| all.take_conversations(count));
        let attended = history.attend(&keys, utterances);
        let context = self.context.forward(
            &concatenate(&[
                utterances,
                &select_speakers(&states.internal),
                &select_speakers(&states.external),
            ]),
            &take_rows(&states.context, count),
        );
        let internal = update_participants(
            &self.internal,
            &states.internal,
            &attended,
            [x_effect, o_effect],
        );
        let observed = concatenate(&[&attended, utterances]);
        let external = update_participants(
            &self.external,
            &states.external,
            &observed,
            [x_react, o_react],
        );
        let (own_internal, own_external) = (select_speakers(&internal), select_speakers(&external));
        // A listener's intent does not change.
        let own_intent = self.intent.forward(
            &concatenate(&[x_intent, &own_internal]),
            &select_speakers(&states.intent),
        );
        States {
            history: history.append(&context),
            keys: keys.append(&self.attention.forward(&context, pass).tanh()),
            emotion: self.emotion.forward(
                &concatenate(&[utterances, &own_internal, &own_external, &own_intent]),
                &take_rows(&states.emotion, count),
            ),
            intent: states.intent.index_copy(0, &roles.speakers, &own_intent),
            context,
            internal,
            external,
        }
    }
}

#[cfg(test)]
mod tests {
    use erc_kernels::{Compute, Mode, Precision};

    use super::*;

    const RELATION_WIDTH: usize = 3;
    const SPEAKER: i64 = 1;

    /// The names of the states that differ. Participant 1 speaks, and 0 and 2 listen.
    fn list_differences(first: &States, second: &States) -> Vec<String> {
        let mut names = Vec::new();
        for (name, first, second) in [
            ("context", &first.context, &second.context),
            ("internal", &first.internal, &second.internal),
            ("external", &first.external, &second.external),
            ("intent", &first.intent, &second.intent),
            ("emotion", &first.emotion, &second.emotion),
        ] {
            let rows = (0..first.size()[0]).filter(|&row| !first.get(row).equal(&second.get(row)));
            names.extend(rows.map(|row| format!("{name} {row}")));
        }
        names
    }

    #[test]
    fn each_commonsense_vector_reaches_only_its_own_state_and_role() {
        let (compute, config) = (Compute::cpu(Precision::Fp32), CosmicConfig::default());
        let builder = &mut Builder::new(compute, 0);
        let recurrence = Recurrence::new(&config, builder, "", RELATION_WIDTH);
        let pass = &Pass::new(compute, Mode::Evaluate, Tensor::new());
        let utterance = builder.draw_uniform(&[1, config.projection], 1.0);
        let commonsense = builder.draw_uniform(&[1, 5 * RELATION_WIDTH], 1.0);
        let roles = Roles {
            speakers: Tensor::from_slice(&[SPEAKER]),
            input_rows: Tensor::from_slice(&[1i64, 0, 1]),
        };
        let create_initial = || recurrence.create_initial_states(1, 1, 3);
        let cells = recurrence.prepare_cells(pass);
        let update = |commonsense: &Tensor| {
            cells.update_states(&create_initial(), &utterance, commonsense, &roles, pass)
        };

        // A turn updates everything but the listeners' intents.
        let original = update(&commonsense);
        assert_eq!(
            list_differences(&create_initial(), &original).join(", "),
            "context 0, internal 0, internal 1, internal 2, external 0, external 1, external 2, intent 1, emotion 0"
        );
        // The speaker's intent reads the new internal state, and the emotion reads all three.
        for (relation, expected) in [
            ("xIntent", "intent 1, emotion 0"),
            ("xEffect", "internal 1, intent 1, emotion 0"),
            ("xReact", "external 1, emotion 0"),
            ("oEffect", "internal 0, internal 2"),
            ("oReact", "external 0, external 2"),
        ] {
            let columns = (0..5 * RELATION_WIDTH).map(|column| {
                f32::from(COMMONSENSE_RELATIONS[column / RELATION_WIDTH] == relation)
            });
            let changed = update(&(&commonsense + Tensor::from_slice(&Vec::from_iter(columns))));
            assert_eq!(
                list_differences(&original, &changed).join(", "),
                expected,
                "{relation}"
            );
        }
    }
}
