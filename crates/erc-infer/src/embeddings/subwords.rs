//! A pretrained model's tokenizer and token table.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use erc_io::fetch::WeightPaths;
use erc_models::{PretrainedModel, TokenTable, WeightFile};
use tch::{Kind, Tensor};
use tokenizers::EncodeOptions;

use super::text::{EmbeddedTexts, TokenisedText};

/// About the L2 norm of fastText's vectors, which the papers' learning rates suit.
const MEAN_NORM: f64 = 2.0;

pub(super) struct Tokenizer {
    path: PathBuf,
    tokenizer: Box<tokenizers::Tokenizer>,
    options: EncodeOptions,
    vocabulary_size: usize,
    max_tokens: usize,
    /// What starts each text, if the tokenizer adds no such token itself.
    start_token: Option<u32>,
    /// A causal model's texts have no closing special token.
    keeps_last_token: bool,
}

impl Tokenizer {
    pub(super) fn open_for_table(path: &Path, table: &SubwordTable) -> Result<Self> {
        let row_count = table.0.size()[0] as usize;
        Self::open(path, EncodeOptions::no_specials(), row_count, usize::MAX)
    }

    /// With the special tokens that `model` expects around each text.
    pub(super) fn open_for_model(path: &Path, model: &PretrainedModel) -> Result<Self> {
        let (options, sizes) = (EncodeOptions::default(), model.get_dimensions());
        let tokenizer = Self::open(path, options, sizes.vocabulary_size, sizes.max_token_count)?;
        // Without a start token an empty turn would have no token, and the turns of a window no boundary.
        let adds_no_token = tokenizer.encode_texts(&[""])?[0].tokens.is_empty();
        Ok(Self {
            start_token: sizes.start_token.filter(|_| adds_no_token),
            keeps_last_token: !sizes.is_causal,
            ..tokenizer
        })
    }

    fn open(
        path: &Path,
        options: EncodeOptions,
        vocabulary_size: usize,
        max_tokens: usize,
    ) -> Result<Self> {
        let tokenizer = tokenizers::from_file(path)
            .map_err(|error| anyhow!("cannot use the tokenizer {}: {error}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            tokenizer: Box::new(tokenizer),
            // A literal "[SEP]" in a message is text, not the special token.
            options: options
                .with_encode_special_tokens(true)
                .without_padding()
                .without_truncation(),
            vocabulary_size,
            max_tokens,
            start_token: None,
            keeps_last_token: true,
        })
    }

    pub(super) fn encode_texts(&self, texts: &[&str]) -> Result<Vec<TokenisedText>> {
        let path = self.path.display();
        let encodings = (self.tokenizer.encode(texts, &self.options).wait())
            .map_err(|error| anyhow!("cannot use the tokenizer {path}: {error}"))?;
        let convert_encoding = |encoding: &tokenizers::Encoding| {
            let ids = encoding.ids();
            ensure!(
                ids.iter().all(|&id| (id as usize) < self.vocabulary_size),
                "{path} has more tokens than the model's {}: take all files from one model",
                self.vocabulary_size
            );
            let mut tokens = [self.start_token.as_slice(), ids].concat();
            let (length, is_truncated) = (tokens.len(), tokens.len() > self.max_tokens);
            if is_truncated {
                let closing_count = usize::from(self.keeps_last_token);
                tokens.drain(self.max_tokens - closing_count..length - closing_count);
            }
            Ok(TokenisedText {
                tokens,
                is_truncated,
            })
        };
        encodings.iter().map(convert_encoding).collect()
    }
}

/// `[vocabulary, width]`, centred and scaled to [`MEAN_NORM`].
pub(super) struct SubwordTable(Tensor);

impl SubwordTable {
    pub(super) fn open(weights: &WeightPaths) -> Result<Self> {
        let mut table = WeightFile::open(&weights.shards)?.read_word_embeddings()?;
        table -= table.mean_dim(0, true, Kind::Float);
        let norms = table.norm_scalaropt_dim(2, [1], false);
        let mean_norm = norms.mean(Kind::Double).double_value(&[]);
        ensure!(
            mean_norm.is_normal(),
            "the token vectors in {} are all equal or not finite",
            weights.shards[0].display()
        );
        table *= MEAN_NORM / mean_norm;
        Ok(Self(table))
    }

    /// Selects the rows that `texts` use, after a blank row, and renumbers their tokens.
    pub(super) fn select_rows(&self, mut texts: Vec<TokenisedText>) -> Result<EmbeddedTexts> {
        let (vocabulary_size, width) = self.0.size2()?;
        let (mut new_ids, mut used_ids) = (vec![None; vocabulary_size as usize], Vec::new());
        for token in texts.iter_mut().flat_map(|text| &mut text.tokens) {
            *token = *new_ids[*token as usize].get_or_insert_with(|| {
                used_ids.push(i64::from(*token));
                used_ids.len() as u32
            });
        }
        let vectors = self.0.index_select(0, &Tensor::from_slice(&used_ids));
        let values = Vec::try_from(vectors.constant_pad_nd([0, 0, 1, 0]).view([-1]))?;
        Ok((TokenTable::new(&values, width as usize), texts))
    }
}

#[test]
fn a_tokenizer_with_the_regex_normaliser_of_xlm_roberta_loads() -> Result<()> {
    let path = Path::new("tests/fixtures/regex_tokenizer.json");
    let tokenizer = Tokenizer::open(path, EncodeOptions::no_specials(), 4, usize::MAX)?;
    assert_eq!(tokenizer.encode_texts(&["merci   bien"])?[0].tokens, [2, 3]);
    Ok(())
}
