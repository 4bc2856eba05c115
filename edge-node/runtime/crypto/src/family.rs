//! Each kind of key pair, by its name.

use std::str::FromStr;

use crate::curve25519::Curve;
use crate::ec::{P256, P384, P521};
use crate::pair::Scheme;
use crate::rsa::Rsa;
use crate::{Error, Result};

/// RSA, or a curve.
pub struct Family(pub &'static dyn Scheme);

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(Self(match name {
            "RSA" => &Rsa,
            "P-256" => &P256,
            "P-384" => &P384,
            "P-521" => &P521,
            "Ed25519" => &Curve::Ed25519,
            "X25519" => &Curve::X25519,
            _ => return Err(Error("There is no such curve.")),
        }))
    }
}
