//! JSON values, between Python and Rhai. They cross as copies.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use rhai::{Array, Dynamic, Map};

use crate::failure::Failure;

pub fn to_rhai(value: &Bound<'_, PyAny>) -> Result<Dynamic, Failure> {
    Ok(if let Ok(text) = value.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(truth) = value.cast::<PyBool>() {
        truth.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        let too_large = |_| Failure::Error(format!("{value} does not fit Rhai's 64-bit integers"));
        value.extract::<i64>().map_err(too_large)?.into()
    } else if let Ok(members) = value.cast::<PyDict>() {
        let mut map = Map::new();
        for (name, member) in members {
            map.insert(name.extract::<&str>()?.into(), to_rhai(&member)?);
        }
        map.into()
    } else if let Ok(items) = value.cast::<PyList>() {
        let items = items.iter().map(|item| to_rhai(&item));
        items.collect::<Result<Array, _>>()?.into()
    } else {
        Dynamic::UNIT
    })
}

/// Converts one result, within a number of bytes.
pub struct Exporter<'py> {
    pub py: Python<'py>,
    pub room: usize,
}

impl<'py> Exporter<'py> {
    pub fn export(&mut self, value: &Dynamic, levels: usize) -> Result<Py<PyAny>, Failure> {
        let py = self.py;
        self.spend(1)?;
        if (value.is_map() || value.is_array()) && levels == 0 {
            return Err(Failure::Limit("depth"));
        }
        Ok(if value.is_unit() {
            py.None()
        } else if let Ok(number) = value.as_float() {
            number.into_py_any(py)?
        } else if let Ok(number) = value.as_int() {
            number.into_py_any(py)?
        } else if let Ok(truth) = value.as_bool() {
            truth.into_py_any(py)?
        } else if let Ok(letter) = value.as_char() {
            letter.into_py_any(py)?
        } else if let Ok(text) = value.as_immutable_string_ref() {
            self.spend(text.len())?;
            text.as_str().into_py_any(py)?
        } else if let Ok(map) = value.as_map_ref() {
            let members = PyDict::new(py);
            for (name, member) in map.iter() {
                self.spend(name.len())?;
                members.set_item(name.as_str(), self.export(member, levels - 1)?)?;
            }
            members.into_py_any(py)?
        } else if let Ok(array) = value.as_array_ref() {
            let items = PyList::empty(py);
            for item in array.iter() {
                items.append(self.export(item, levels - 1)?)?;
            }
            items.into_py_any(py)?
        } else if let Ok(bytes) = value.as_blob_ref() {
            self.spend(bytes.len())?;
            PyList::new(py, bytes.iter())?.into_py_any(py)?
        } else {
            let kind = value.type_name();
            let detail = format!("the script's result holds a {kind}, which JSON cannot");
            return Err(Failure::Error(detail));
        })
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.room = self.room.checked_sub(bytes).ok_or(Failure::Limit("size"))?;
        Ok(())
    }
}
