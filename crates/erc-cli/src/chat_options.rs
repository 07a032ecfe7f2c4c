//! The options of every command that reads chats.

use clap::Args;
use erc_data::{Columns, LabelMap, LoadOptions, RoleMap};
use erc_io::read::{ReadOptions, TableLayout};

#[derive(Args)]
pub struct ChatOptions {
    /// Name the columns of a file that has no header, for example speaker,text,label.
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    header: Option<Vec<String>>,
    /// Read this sheet of a workbook.
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Rename a label, or ignore it if NEW is empty. The option can be repeated.
    #[arg(long, value_name = "OLD=NEW", allow_hyphen_values = true)]
    map: Vec<String>,
    /// Read a value of the role column, or else of the speaker column, as this role, for example end-user=customer. The option can be repeated.
    #[arg(long, value_name = "VALUE=ROLE")]
    role: Vec<String>,
}

impl ChatOptions {
    /// Returns `options` with the values of these flags.
    pub fn apply_to(&self, options: LoadOptions) -> anyhow::Result<LoadOptions> {
        Ok(LoadOptions {
            read_options: ReadOptions {
                explicit: TableLayout {
                    header: self.header.clone(),
                    sheet: self.sheet.clone(),
                },
                ..options.read_options
            },
            label_map: LabelMap::parse(&self.map)?,
            role_map: options.role_map.override_with(RoleMap::parse(&self.role)?),
            ..options
        })
    }
}

#[derive(Args)]
pub struct ColumnMapping {
    /// Assign a column to a role, for example text=Message. The option can be repeated.
    #[arg(long, value_name = "ROLE=NAME")]
    column: Vec<String>,
    #[command(flatten)]
    chat_options: ChatOptions,
}

impl ColumnMapping {
    pub fn to_load_options(&self) -> anyhow::Result<LoadOptions> {
        self.chat_options.apply_to(LoadOptions {
            columns: Columns::parse(&self.column)?.unwrap_or_default(),
            ..LoadOptions::default()
        })
    }
}
