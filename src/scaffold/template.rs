//! minijinja, with `<< value >>` and `<% statement %>`, since workflows are full of `${{ }}`.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value};

const PARTS: [(&str, &str); 5] = [
    ("checkout", include_str!("templates/parts/checkout.yml")),
    ("measuring_job", include_str!("templates/parts/measuring_job.yml")),
    ("upload", include_str!("templates/parts/upload.yml")),
    ("download", include_str!("templates/parts/download.yml")),
    ("report", include_str!("templates/parts/report.yml")),
];

pub fn render(template: &str, values: &Value) -> String {
    let render = || -> Result<String, Error> {
        let mut syntax = SyntaxConfig::builder();
        syntax.variable_delimiters("<<", ">>").block_delimiters("<%", "%>").comment_delimiters("<#", "#>");
        let mut environment = Environment::new();
        environment.set_syntax(syntax.trim_blocks(true).keep_trailing_newline(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        PARTS.iter().try_for_each(|(name, part)| environment.add_template(name, part))?;
        environment.render_str(template, values.clone())
    };
    render().expect("our own templates are valid, and values are never read as templates")
}
