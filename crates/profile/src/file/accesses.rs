//! A process's accesses as the file has them: one that has the subject of the one before leaves it out.

use crate::{Access, Counts, StackId, Subject};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
struct Row<S> {
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<S>,
    code: Option<StackId>,
    counts: Counts,
}

pub fn serialize<S: Serializer>(accesses: &[Access], serializer: S) -> Result<S::Ok, S::Error> {
    let mut last = None;
    serializer.collect_seq(accesses.iter().map(|&Access { ref subject, code, counts }| {
        let is_new = last.replace(subject) != Some(subject);
        Row { subject: is_new.then_some(subject), code, counts }
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Access>, D::Error> {
    let mut last = None;
    let access = |Row { subject, code, counts }: Row<Subject>| {
        last = subject.or(last.take());
        Some(Access { subject: last.clone()?, code, counts })
    };
    let accesses: Option<_> = Vec::deserialize(deserializer)?.into_iter().map(access).collect();
    accesses.ok_or_else(|| D::Error::custom("its first access has no subject"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::UnknownReason::{Conflict, Linkage};

    fn read(subjects: &[Option<Subject>]) -> Result<Vec<Subject>, rmp_serde::decode::Error> {
        let row = |subject: &Option<Subject>| Row { subject: subject.clone(), code: None, counts: Counts::default() };
        let bytes = rmp_serde::to_vec_named(&Vec::from_iter(subjects.iter().map(row))).unwrap();
        let accesses = deserialize(&mut rmp_serde::Deserializer::from_read_ref(&bytes))?;
        Ok(accesses.into_iter().map(|access| access.subject).collect())
    }

    #[test]
    fn a_subject_holds_until_the_next_and_the_first_must_be_there() {
        let subjects = [Some(Conflict), None, Some(Linkage), None, None].map(|reason| reason.map(Subject::Unknown));
        assert_eq!(read(&subjects).unwrap(), [Conflict, Conflict, Linkage, Linkage, Linkage].map(Subject::Unknown));
        assert!(read(&subjects[1..]).is_err());
    }
}
