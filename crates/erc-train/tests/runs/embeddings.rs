//! Word vectors.

use crate::fixture::Fixture;

#[test]
fn vectors_of_another_language_are_rejected() {
    let fixture = Fixture::create_episodic();
    fixture.write_file("words.vec", "1 2\ncolis 0 1\n");
    fixture.assert_fails("has none of the conversations' words");
}
