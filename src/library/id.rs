//! The names by which users and agents know rows.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

use crate::{
    error::{Code, Failure, Result},
    text,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Id {
    /// `res_12`: one answer.
    Result(i64),
    /// `run_3`: the answers of one read.
    Run(i64),
}

impl Id {
    pub fn unknown(self) -> Failure {
        Code::BadArgument.because(format!("The library has no {self}"))
    }

    pub fn of_one_answer(self) -> Result<i64> {
        match self {
            Self::Result(row) => Ok(row),
            Self::Run(_) => {
                Err(Code::BadArgument.because(format!("{self} is a whole run; name one res_ id")))
            }
        }
    }
}

impl FromStr for Id {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, digits) = text.trim().split_once('_').unwrap_or_default();
        match (kind, digits.parse()) {
            ("res", Ok(number)) => Ok(Self::Result(number)),
            ("run", Ok(number)) => Ok(Self::Run(number)),
            _ => {
                let text = text::prefix(text, 60);
                Err(Code::BadArgument
                    .because(format!("{text:?} is not an id like res_12 or run_3")))
            }
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Result(number) => write!(f, "res_{number}"),
            Self::Run(number) => write!(f, "run_{number}"),
        }
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
