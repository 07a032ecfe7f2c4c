//! The fields of TensorFlow's `Event` message that scalars need, and their TFRecord framing.

use prost::Message;

/// With version 2, a reader discards events only at a [`SessionLog`], and not at any earlier step.
const FILE_VERSION: &str = "brain.Event:2";
/// `SessionLog.START`.
const SESSION_START: i32 = 1;
const CRC_MASK_DELTA: u32 = 0xa282_ead8;

#[derive(Message)]
pub(super) struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<SummaryValue>,
}

#[derive(Message)]
struct SummaryValue {
    #[prost(string, tag = "1")]
    tag: String,
    /// A member of a `oneof`, so a zero must be encoded too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

impl Event {
    /// The first event of a file.
    pub fn from_file_version() -> Self {
        Self {
            file_version: Some(FILE_VERSION.to_owned()),
            ..Self::default()
        }
    }

    /// Makes a reader discard the earlier events whose step is at least `step`.
    pub fn from_session_start(step: usize) -> Self {
        let status = SESSION_START;
        Self {
            step: step as u64,
            session_log: Some(SessionLog { status }),
            ..Self::default()
        }
    }

    pub fn from_scalars(step: usize, scalars: &[(&str, f64)]) -> Self {
        let values = scalars.iter().map(|&(tag, value)| SummaryValue {
            tag: tag.to_owned(),
            simple_value: Some(value as f32),
        });
        let values = values.collect();
        Self {
            step: step as u64,
            summary: Some(Summary { values }),
            ..Self::default()
        }
    }

    /// Appends the event's length and its bytes to `buffer`, each followed by its checksum.
    pub fn append_record(self, wall_time: f64, buffer: &mut Vec<u8>) {
        let payload = Self { wall_time, ..self }.encode_to_vec();
        for bytes in [&(payload.len() as u64).to_le_bytes()[..], &payload] {
            let checksum = crc32c::crc32c(bytes).rotate_right(15);
            buffer.extend(bytes);
            buffer.extend(checksum.wrapping_add(CRC_MASK_DELTA).to_le_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `tests/fixtures/make_events.py` writes the same events with TensorBoard's own writer.
    #[test]
    fn records_equal_those_of_tensorboard() {
        let scalars = [("train/loss", 1.75), ("train/learning_rate", 0.0)];
        let mut bytes = Vec::new();
        for event in [
            Event::from_file_version(),
            Event::from_session_start(300),
            Event::from_scalars(300, &scalars),
            Event::from_scalars(1 << 33, &[("validation/mcc", -0.1)]),
        ] {
            event.append_record(1_800_000_000.5, &mut bytes);
        }
        assert_eq!(bytes, include_bytes!("../../tests/fixtures/events.bin"));
    }
}
