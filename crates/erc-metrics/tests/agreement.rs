//! κ and r against `fixtures/make_agreement.py`.

use erc_metrics::ConfusionMatrix;
use erc_metrics::statistics::{compute_cohen_kappa, compute_pearson_r};

#[test]
fn kappa_and_r_match_scikit_learn_and_scipy() {
    let cases: Vec<(Vec<usize>, Vec<usize>, f64, f64)> =
        serde_json::from_str(include_str!("fixtures/agreement.json")).unwrap();
    for (first, second, kappa, r) in cases {
        let (pairs, mut confusion) = (first.into_iter().zip(second), ConfusionMatrix::new(7));
        pairs.clone().for_each(|(a, b)| confusion.add(a, b));
        assert!((compute_cohen_kappa(&confusion).unwrap() - kappa).abs() < 1e-12);
        let indicators = pairs.map(|(a, b)| (a == 0, b == 1));
        assert!((compute_pearson_r(indicators).unwrap() - r).abs() < 1e-12);
    }
}

#[test]
fn constant_input_has_no_coefficient() {
    let mut confusion = ConfusionMatrix::new(2);
    assert_eq!(compute_cohen_kappa(&confusion), None);
    confusion.add_many(1, 1, 5);
    assert_eq!(compute_cohen_kappa(&confusion), None);
    assert_eq!(compute_pearson_r([(true, true), (true, false)]), None);
}
