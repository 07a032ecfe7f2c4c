//! The `[slurm]` section of an experiment file, and its `sbatch` options.

use erc_runs::InvalidSetting;
use serde::Deserialize;

/// Options of `sbatch` that would prevent the sweep from finding or monitoring its jobs.
const RESERVED_OPTIONS: [&str; 6] = ["array", "quiet", "test-only", "wait", "wrap", "output"];

/// The resources that each run requests from Slurm. An omitted key has the cluster's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmSettings {
    partition: Option<String>,
    account: Option<String>,
    qos: Option<String>,
    gpus: Option<Quantity>,
    cpus: Option<usize>,
    time: Option<Quantity>,
    memory: Option<Quantity>,
    flags: Vec<String>,
}

/// Slurm reads a bare number in its default unit, and a string with a unit or a type.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged, expecting = "write a whole number, or text in quotes")]
enum Quantity {
    Number(u64),
    Text(String),
}

impl Quantity {
    /// Returns 4 for `4`, `"4"` and `"a100:4"`.
    fn parse_count(&self) -> Option<u64> {
        self.to_argument().rsplit(':').next()?.trim().parse().ok()
    }

    fn to_argument(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl SlurmSettings {
    pub(super) fn validate(&self) -> Result<(), InvalidSetting> {
        if self.cpus == Some(0) {
            return Err(InvalidSetting::new("slurm.cpus", "must be at least 1"));
        }
        if matches!(
            self.gpus.as_ref().and_then(Quantity::parse_count),
            Some(2..)
        ) {
            let message = "a run uses one GPU; write 1, or a type too: \"a100:1\"";
            return Err(InvalidSetting::new("slurm.gpus", message));
        }
        if self.cpus.is_some() && self.find_flag("cpus-per-gpu").is_some() {
            let message = "Slurm cannot combine it with `--cpus-per-gpu`; remove one of them";
            return Err(InvalidSetting::new("slurm.cpus", message));
        }
        for flag in &self.flags {
            let name = (flag.strip_prefix("--")).and_then(|rest| rest.split('=').next());
            let message = match name.filter(|name| !name.is_empty() && !name.contains(' ')) {
                None => format!(
                    "`{flag}` is not an option; use the long form, such as \"--constraint=a100\""
                ),
                Some(name) if RESERVED_OPTIONS.contains(&name) => {
                    format!(
                        "`--{name}` would prevent the sweep from monitoring its jobs; remove it"
                    )
                }
                Some(_) => continue,
            };
            return Err(InvalidSetting::new("slurm.flags", message));
        }
        Ok(())
    }

    /// The value of the last option `--name` in `flags`, which is empty if it has none.
    fn find_flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().rev().find_map(|flag| {
            let (option, value) = flag.split_once('=').unwrap_or((flag, ""));
            (option.strip_prefix("--") == Some(name)).then_some(value)
        })
    }

    /// The cluster that `flags` names, unless it leaves the choice to Slurm.
    pub(crate) fn find_cluster(&self) -> Option<&str> {
        let names = self.find_flag("clusters");
        names.filter(|names| !names.contains(',') && *names != "all")
    }

    /// The value of `--gres`, if a GPU is requested.
    pub(crate) fn format_gres(&self) -> Option<String> {
        let gpus = self
            .gpus
            .as_ref()
            .filter(|gpus| gpus.parse_count() != Some(0));
        gpus.map(|gpus| format!("gpu:{}", gpus.to_argument()))
    }

    /// Each option is one argument, which no shell parses.
    pub(crate) fn to_sbatch_options(&self) -> Vec<String> {
        // These options choose the CPU count themselves.
        let has_cpus =
            self.find_flag("exclusive") == Some("") || self.find_flag("cpus-per-gpu").is_some();
        let cpu_count = self.cpus.or((!has_cpus).then_some(1));
        let named = [
            ("partition", self.partition.clone()),
            ("account", self.account.clone()),
            ("qos", self.qos.clone()),
            ("gres", self.format_gres()),
            ("cpus-per-task", cpu_count.map(|count| count.to_string())),
            ("time", self.time.as_ref().map(Quantity::to_argument)),
            ("mem", self.memory.as_ref().map(Quantity::to_argument)),
        ];
        named
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
            .chain(self.flags.iter().cloned())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_is_one_argument() {
        let parse_options = |text| {
            toml::from_str::<SlurmSettings>(text)
                .unwrap()
                .to_sbatch_options()
        };
        for no_gpu in ["gpus = 0", "gpus = '0'"] {
            assert_eq!(parse_options(no_gpu), ["--cpus-per-task=1"]);
        }
        for flag in ["--exclusive", "--cpus-per-gpu=4"] {
            let flags = vec![flag.to_owned()];
            assert_eq!(
                SlurmSettings {
                    flags,
                    ..Default::default()
                }
                .to_sbatch_options(),
                [flag]
            );
        }
        let all = "partition = 'a b'\naccount = 'lab'\nqos = 'long'\ngpus = 'a100:1'\ncpus = 4\n\
                   time = 90\nmemory = '8G'\nflags = ['--comment=$(x)']";
        assert_eq!(
            parse_options(all).join("|"),
            "--partition=a b|--account=lab|--qos=long|--gres=gpu:a100:1|--cpus-per-task=4|\
             --time=90|--mem=8G|--comment=$(x)"
        );
    }
}
