//! Conditions on parameters, with the syntax and meaning of Python expressions.
