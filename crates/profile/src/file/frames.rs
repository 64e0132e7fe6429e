//! The table of frames as the file has it: in columns, with each text once.

use crate::Frame;
use rustc_hash::FxHashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::sync::Arc;

/// The first three columns are indexes into `texts`.
#[derive(Serialize, Deserialize)]
struct Columns {
    texts: Vec<Arc<str>>,
    function: Vec<Option<u32>>,
    file: Vec<Option<u32>>,
    module: Vec<Option<u32>>,
    line: Vec<Option<u32>>,
    address: Vec<u64>,
}

pub fn serialize<S: Serializer>(frames: &[Frame], serializer: S) -> Result<S::Ok, S::Error> {
    let (mut texts, mut indexes) = (Vec::new(), FxHashMap::<&str, u32>::default());
    // Frames mostly share their texts, which then need no reading.
    let mut by_address = FxHashMap::default();
    let mut column = |field: fn(&Frame) -> &Option<Arc<str>>| {
        let index = |frame| {
            let text = field(frame).as_ref()?;
            let add = || {
                texts.push(text.clone());
                texts.len() as u32 - 1
            };
            Some(*by_address.entry(Arc::as_ptr(text)).or_insert_with(|| *indexes.entry(text).or_insert_with(add)))
        };
        frames.iter().map(index).collect()
    };
    let (function, file, module) = (column(|it| &it.function), column(|it| &it.file), column(|it| &it.module));
    let (line, address) = frames.iter().map(|frame| (frame.line, frame.address)).unzip();
    Columns { texts, function, file, module, line, address }.serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Frame>, D::Error> {
    let Columns { texts, function, file, module, line, address } = Columns::deserialize(deserializer)?;
    let frame = |(row, &address): (usize, &u64)| {
        let text = |column: &[Option<u32>]| match column.get(row)? {
            Some(index) => texts.get(*index as usize).cloned().map(Some),
            None => Some(None),
        };
        Some(Frame {
            function: text(&function)?,
            file: text(&file)?,
            line: *line.get(row)?,
            module: text(&module)?,
            address,
        })
    };
    let frames: Option<_> = address.iter().enumerate().map(frame).collect();
    frames.ok_or_else(|| D::Error::custom("a frame lacks a column, or has a text that is not in the table"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(function: Vec<Option<u32>>) -> Result<Vec<Frame>, rmp_serde::decode::Error> {
        let (file, module, line) = (vec![None], vec![Some(0)], vec![Some(7)]);
        let columns =
            Columns { texts: vec!["a.out".into(), "main".into()], function, file, module, line, address: vec![64] };
        deserialize(&mut rmp_serde::Deserializer::from_read_ref(&rmp_serde::to_vec_named(&columns).unwrap()))
    }

    #[test]
    fn columns_must_be_whole_and_name_texts_that_exist() {
        let main = Frame {
            function: Some("main".into()),
            file: None,
            line: Some(7),
            module: Some("a.out".into()),
            address: 64,
        };
        assert_eq!(read(vec![Some(1)]).unwrap(), [main]);
        assert!(read(vec![Some(2)]).is_err());
        assert!(read(vec![]).is_err());
    }
}
