//! Why one evaluation gave no result.

use rhai::EvalAltResult;

pub enum Failure {
    /// The name of the limit, which the caller puts in words.
    Limit(&'static str),
    Error(String),
}

impl From<Box<EvalAltResult>> for Failure {
    fn from(error: Box<EvalAltResult>) -> Self {
        match error.unwrap_inner() {
            EvalAltResult::ErrorTooManyOperations(_) => Self::Limit("operations"),
            EvalAltResult::ErrorTerminated(..) => Self::Limit("memory"),
            EvalAltResult::ErrorStackOverflow(_) => Self::Limit("calls"),
            _ => Self::Error(error.to_string()),
        }
    }
}

impl From<pyo3::PyErr> for Failure {
    fn from(error: pyo3::PyErr) -> Self {
        Self::Error(error.to_string())
    }
}
