//! All the tables and plots of one experiment.

use std::path::Path;

use anyhow::Result;
use erc_runs::Results;
use polars::prelude::DataFrame;
use rayon::prelude::*;

use crate::analysis::Analysis;
use crate::encoding::{encode_csv, encode_parquet};
use crate::output::{self, OutputFile};
use crate::table::{Table, build_tables};
use crate::{frames, latex, markdown, plot, text};

/// Builds one of the exported frames.
type BuildFrame = fn(&Analysis<'_>) -> Result<DataFrame>;

/// Each frame's file stem and builder, and whether it is written as Parquet too.
const EXPORTS: [(&str, BuildFrame, bool); 5] = [
    ("summary", frames::build_summary, true),
    ("runs", frames::build_runs, true),
    ("comparisons", frames::build_comparisons, true),
    ("per_class", frames::build_per_class, false),
    ("per_topic", frames::build_per_topic, false),
];
/// These files are omitted when their frame is empty. The others keep their header.
const OPTIONAL_EXPORTS: [&str; 2] = ["comparisons", "per_topic"];

fn encode_frame(stem: &str, frame: &DataFrame, with_parquet: bool) -> Result<Vec<OutputFile>> {
    let is_written = frame.height() > 0 || !OPTIONAL_EXPORTS.contains(&stem);
    let encode_file =
        |extension, encode: fn(&DataFrame) -> Result<Vec<u8>>| -> Result<OutputFile> {
            Ok(OutputFile {
                name: format!("{stem}.{extension}"),
                contents: is_written.then(|| encode(frame)).transpose()?,
            })
        };
    let mut files = vec![encode_file("csv", encode_csv)?];
    if with_parquet {
        files.push(encode_file("parquet", encode_parquet)?);
    }
    Ok(files)
}

/// An experiment's results, summarised over seeds. The same results give the same bytes.
pub struct Report<'a> {
    analysis: Analysis<'a>,
    tables: Vec<Table>,
}

impl<'a> Report<'a> {
    /// Summarises and tests `results`, keeping the order of their variants and test sets.
    pub fn new(results: &'a Results) -> Self {
        let analysis = Analysis::new(results);
        let tables = build_tables(&analysis);
        Self { analysis, tables }
    }

    /// The aligned tables for a terminal.
    pub fn to_text(&self) -> String {
        self.render_tables(text::render_table)
    }

    /// Writes the tables and plots in `directory`, and removes the obsolete ones.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let exports = EXPORTS
            .par_iter()
            .map(|&(stem, build_frame, with_parquet)| {
                encode_frame(stem, &build_frame(&self.analysis)?, with_parquet)
            })
            .collect::<Result<Vec<_>>>()?;
        let mut files: Vec<_> = exports.into_iter().flatten().collect();
        files.push(OutputFile::from_text(
            "table.md",
            self.render_tables(markdown::render_table),
        ));
        let latex = latex::render_file(&self.tables, &self.analysis.results.tables);
        files.push(OutputFile::from_text("table.tex", latex));
        output::update_files(directory, &files)?;
        output::update_plots(
            directory,
            &plot::render_plots(&plot::draw_all(&self.analysis))?,
            plot::is_plot_name,
        )
    }

    fn render_tables(&self, render: fn(&Table) -> String) -> String {
        self.tables
            .iter()
            .map(render)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
