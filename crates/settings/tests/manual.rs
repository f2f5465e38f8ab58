//! Keeps `docs/settings.md` in step with the declarations.

use std::collections::BTreeSet;

#[test]
fn the_manual_has_a_row_for_each_setting_and_no_other() {
    let rows = include_str!("../../../docs/settings.md").lines().filter_map(|line| line.strip_prefix("| `"));
    let documented: BTreeSet<_> =
        rows.filter_map(|row| row.split('`').next()).filter(|name| name.starts_with("CLUTCH_")).collect();
    assert_eq!(documented, clutch_settings::ALL.iter().map(|setting| setting.name).collect());
}
