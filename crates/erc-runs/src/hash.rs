//! Short, stable hashes of JSON values.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// Returns 16 hexadecimal digits that do not depend on the order of the keys in `value`.
pub fn compute_short_hash(mut value: Value) -> String {
    // Any crate in the build can switch serde_json to insertion order.
    value.sort_all_objects();
    hex::encode(&Sha256::digest(value.to_string())[..8])
}

pub(crate) fn is_short_hash(text: &str) -> bool {
    hex::decode_to_slice(text, &mut [0; 8]).is_ok()
}

#[cfg(test)]
mod tests {
    /// Stored runs are looked up by this hash, so it must never change.
    #[test]
    fn short_hash_is_a_prefix_of_the_sha256_of_sorted_compact_json() {
        let value = serde_json::json!({ "b": [1, 0.5], "a": { "d": "x", "c": true } });
        assert_eq!(super::compute_short_hash(value), "6ac789f35943697c");
    }
}
