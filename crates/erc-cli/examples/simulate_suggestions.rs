//! Measures how much better suggested messages are to label than random ones.
//!
//! ```sh
//! cargo run --release --example simulate_suggestions -- POOL TEST [SEED_COUNT [ENCODER]]
//! ```
//!
//! `POOL` and `TEST` are fully labelled corpora. Each seed hides the labels of a random three
//! quarters of the pool's conversations. It starts from the label names alone, as `erc suggest
//! --labels` does, and reveals the labels of 50 messages in each round. The score is macro-F1 on
//! `TEST` and the remaining quarter together. One labeller serves all rounds, so its cache encodes
//! each text once.

use anyhow::{Context, Result, bail};
use erc_data::{Conversation, Corpus, ResourceStore, Split, TurnIndex, Typography};
use erc_infer::{
    BlankLabels, LabelDefinition, Labeller, LabellerOptions, ModelInfo, SupportOptions, SupportSet,
};
use erc_metrics::{ConfusionMatrix, Metric, Scores};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

const ROUND_SIZE: usize = 50;
const SUGGESTED_COUNT: usize = 150;
const RANDOM_COUNTS: [usize; 2] = [150, 300];

struct Simulation<'a> {
    labeller: &'a mut Labeller,
    /// The canonical labels, sorted as the labeller's are.
    labels: &'a [String],
    pool: Vec<Conversation>,
    test: Vec<Conversation>,
}

impl Simulation<'_> {
    /// Fits the labeller to the gold labels of the `revealed` turns.
    fn fit_revealed(&mut self, revealed: &[TurnIndex], is_suggested: bool) -> Result<SupportSet> {
        let mut corpus = Corpus {
            conversations: self.pool.clone(),
            ..Corpus::default()
        };
        corpus.turns_mut().for_each(|turn| turn.label = None);
        for &TurnIndex { conversation, turn } in revealed {
            let gold = self.pool[conversation].turns[turn].label.clone();
            let turn = &mut corpus.conversations[conversation].turns[turn];
            (turn.label, turn.is_suggested) = (gold, is_suggested);
        }
        let define_label = |name: &String| LabelDefinition {
            name: name.clone(),
            ..LabelDefinition::default()
        };
        let options = SupportOptions {
            labels: self.labels.iter().map(define_label).collect(),
            blank_labels: Some(BlankLabels::Unlabelled),
            ..SupportOptions::default()
        };
        let support = match revealed {
            [] => SupportSet::from_labels(&options)?,
            _ => SupportSet::new(corpus, "the pool", &options, &ModelInfo::default())?,
        };
        self.labeller.fit_support(&support)?;
        Ok(support)
    }

    fn compute_macro_f1(&mut self) -> Result<f64> {
        let mut confusion = ConfusionMatrix::new(self.labeller.labels().len());
        let mut turns = self.test.iter().flat_map(|chat| &chat.turns);
        self.labeller
            .label_conversations(self.test.iter().map(Ok), |labels| {
                for (predicted, turn) in labels.predicted.into_iter().zip(&mut turns) {
                    if let Some(gold) = &turn.label {
                        let gold = self.labels.binary_search(gold).ok();
                        confusion.add(gold.context("TEST has a label that POOL lacks")?, predicted);
                    }
                }
                Ok(())
            })?;
        Ok(Scores::new(&confusion, self.labeller.background())[Metric::MacroF1])
    }

    /// The scores with no label, with suggested labels, and with each count of random labels.
    fn run_seed(&mut self, rng: &mut ChaCha8Rng) -> Result<Vec<f64>> {
        let mut support = self.fit_revealed(&[], true)?;
        let (mut scores, mut revealed) = (vec![self.compute_macro_f1()?], Vec::new());
        for _ in 0..SUGGESTED_COUNT / ROUND_SIZE {
            let pool = self.pool.iter().map(Ok);
            revealed.extend(
                self.labeller
                    .suggest_turns(pool, ROUND_SIZE, Some(&support))?,
            );
            support = self.fit_revealed(&revealed, true)?;
        }
        scores.push(self.compute_macro_f1()?);

        let mut turns = Vec::new();
        for (conversation, chat) in self.pool.iter().enumerate() {
            turns.extend((0..chat.turns.len()).map(|turn| TurnIndex { conversation, turn }));
        }
        turns.shuffle(rng);
        for count in RANDOM_COUNTS {
            self.fit_revealed(&turns[..count.min(turns.len())], false)?;
            scores.push(self.compute_macro_f1()?);
        }
        Ok(scores)
    }
}

fn print_row(name: &str, scores: &[f64]) {
    let cells = Vec::from_iter(scores.iter().map(|score| format!("{score:.3}")));
    println!("{name},{}", cells.join(","));
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [pool, test, optional @ ..] = &arguments[..] else {
        bail!("expected the arguments POOL TEST [SEED_COUNT [ENCODER]]");
    };
    let seed_count: u64 = optional.first().map_or(Ok(5), |count| count.parse())?;
    erc_infer::configure_thread_pools(erc_infer::count_cores());
    let store = ResourceStore::from_env();
    let pool = store.load(&pool.parse()?, Split::Train, Typography::Normalised)?;
    let test = store.load(&test.parse()?, Split::Dev, Typography::Normalised)?;
    let options = LabellerOptions {
        encoder: optional.get(1).cloned().map(Into::into),
        ..LabellerOptions::default()
    };
    let (mut labeller, labels) = (Labeller::open(&options, &store)?, pool.labels());

    let [few, many] = RANDOM_COUNTS;
    println!("seed,no_labels,suggested_{SUGGESTED_COUNT},random_{few},random_{many}");
    let mut means = [0.0; 2 + RANDOM_COUNTS.len()];
    for seed in 1..=seed_count {
        let (mut rng, mut pool) = (ChaCha8Rng::seed_from_u64(seed), pool.conversations.clone());
        pool.shuffle(&mut rng);
        let held_out = pool.split_off(pool.len() - pool.len() / 4);
        let mut simulation = Simulation {
            labeller: &mut labeller,
            labels: &labels,
            pool,
            test: [held_out, test.conversations.clone()].concat(),
        };
        let scores = simulation.run_seed(&mut rng)?;
        print_row(&seed.to_string(), &scores);
        for (mean, score) in means.iter_mut().zip(scores) {
            *mean += score / seed_count as f64;
        }
    }
    print_row("mean", &means);
    Ok(())
}
