//! A synthetic corpus and two systems' predictions, from `fixtures/outside/make_reference.py`.

use serde_json::Value;

use crate::common::Fixture;

pub const FIRST: &str = include_str!("../fixtures/outside/first.csv");
pub const SECOND: &str = include_str!("../fixtures/outside/second.csv");

/// A fixture with `chats.csv`, `first.csv` and `second.csv`.
pub fn create_fixture() -> Fixture {
    let fixture = Fixture::with_file("chats.csv", include_str!("../fixtures/outside/chats.csv"));
    fixture.write("first.csv", FIRST);
    fixture.write("second.csv", SECOND);
    fixture
}

/// The scores of `second.csv` according to scikit-learn and SciPy.
pub fn load_reference() -> Value {
    include_str!("../fixtures/outside/reference.json")
        .parse()
        .unwrap()
}

/// Asserts that `actual` has every number of the object `expected`.
#[track_caller]
pub fn assert_fields_close(actual: &Value, expected: &Value) {
    for (key, expected) in expected.as_object().unwrap() {
        let error = actual[key].as_f64().unwrap_or(f64::MAX) - expected.as_f64().unwrap();
        assert!(
            error.abs() < 1e-9,
            "{key} is {}, expected {expected}",
            actual[key]
        );
    }
}
