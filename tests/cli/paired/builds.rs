//! Each side's program is built from that side's present sources.

use super::printing;

#[test]
fn a_log_says_which_side_of_which_case_is_being_built() {
    let project = printing("x 1\n");
    project.write("metrics", "x 2\n");
    let ran = project.gate("run --against HEAD").exits(1);
    ran.says("pairing [1/1] c: building the working tree\n").says("pairing [1/1] c: building the base\n");
}
