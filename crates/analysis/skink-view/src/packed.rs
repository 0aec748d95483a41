//! A long column of numbers as one string, which is half the size of a JSON array and far quicker for a browser to read.
//!
//! Numbers are in base 31, the highest digit first. A number's last digit counts from `=`, and its others from `]`. So
//! no character needs an escape in JSON or in HTML.

use serde::Serialize;

const BASE: u64 = 31;

#[derive(Default, Serialize)]
pub struct Packed {
    length: usize,
    digits: String,
}

impl FromIterator<u64> for Packed {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        let mut packed = Packed::default();
        for number in numbers {
            for power in (0..=number.checked_ilog(BASE).unwrap_or(0)).rev() {
                let digit = (number / BASE.pow(power) % BASE) as u8;
                packed.digits.push(char::from(digit + if power == 0 { b'=' } else { b']' }));
            }
            packed.length += 1;
        }
        packed
    }
}
