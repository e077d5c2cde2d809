//! Errors for invalid traffic files have the right kind, and name the file, the line and the offending value.

use gamap_formats::ReadOptions;
use gamap_model::ErrorKind::*;

use crate::support::{assert_error, assert_rejected, read_content};

#[test]
fn rejects_invalid_metis_graphs() {
    for (text, line, kind, fragment) in [
        ("1000000000000 1\n2\n1\n", 1, LimitExceeded, "rank count is 1000000000000"),
        ("2 1000000000000\n2\n1\n", 1, LimitExceeded, "at most 1073741824"),
        ("16000000 500000000\n2\n1\n", 3, Syntax, "ends after 2 vertices; expected 16000000"),
        ("2 1 7\n2\n1\n", 1, InvalidValue, "fmt is 7"),
        ("2 1 0 1 9\n2\n1\n", 1, Syntax, "extra token `9` in the header"),
        ("2 1\n0\n1\n", 2, InvalidValue, "the neighbor is 0; expected 1 to 2"),
        ("% note\n2 1 1\n2 5\n1\n", 4, Syntax, "expected the edge weight"),
        ("2 1 1\n2 -5\n1 -5\n", 2, InvalidValue, "the edge weight is `-5`"),
        ("3 1\n2\n3\n\n", 2, Inconsistent, "vertex 1 lists 2, but 2 does not list 1"),
        ("2 1 1\n2 5\n1 6\n", 2, Inconsistent, "has weight 5, but its reverse has weight 6"),
        ("% note\n2 2\n2\n1\n", 2, Inconsistent, "list 2 neighbors; expected 4"),
        ("2 1\n2\n1\n1\n", 4, Syntax, "extra token `1`; expected the end of the file after 2 vertices"),
    ] {
        assert_rejected("g.graph", text, line, kind, fragment);
    }
}

#[test]
fn rejects_invalid_scotch_graphs() {
    for (text, line, kind, fragment) in [
        ("2 1\n2\n1\n", 1, Unsupported, "--format metis"),
        ("0\n1000000000000 2\n0 000\n", 2, LimitExceeded, "rank count is 1000000000000"),
        ("0\n2 2\n0 1000\n", 3, InvalidValue, "the flag field is 1000"),
        ("0\n2 2\n0 000\n1000000000000 1\n1 0\n", 5, Syntax, "may be truncated"),
        ("0\n2 2\n0 000\n1 2\n1 0\n", 4, InvalidValue, "the neighbor is 2; expected 0 to 1"),
        ("0\n2 4\n0 000\n1 1\n1 0\n", 5, Inconsistent, "list 2 arcs; expected the header's 4"),
        ("0\n2 2\n0 100\n5 1 7\n6 1 5\n", 4, NotFound, "vertex 5 lists 7, but no vertex has that label"),
        ("0\n2 2\n0 100\n5 1 5\n5 1 5\n", 5, Inconsistent, "two vertices have the label 5"),
    ] {
        assert_rejected("g.grf", text, line, kind, fragment);
    }
}

#[test]
fn rejects_invalid_matrix_market_files() {
    assert_rejected("m.mtx", "2 2 1\n1 2 3\n", 1, Syntax, "missing banner");
    for (text, line, kind, fragment) in [
        ("coordinate complex general\n", 1, Unsupported, "the field is `complex`"),
        ("coordinate real general\n1000000000000 1000000000000 1\n", 2, LimitExceeded, "count is 1000000000000"),
        ("array real general\n1000000 1000000\n1\n", 2, LimitExceeded, "at most 1073741824"),
        ("coordinate real general\n2 3 1\n", 2, InvalidValue, "expected a square matrix"),
        ("coordinate real general\n2 2 1000000000\n1 2 3\n", 3, Syntax, "ends after 1 entries; expected 1000000000"),
        ("coordinate real general\n2 2 1\n1 2 3\n2 1 3\n", 4, Inconsistent, "extra entry"),
        ("coordinate real general\n2 2 1\n0 1 3\n", 3, InvalidValue, "is 0; expected 1 to 2"),
        ("coordinate real general\n2 2 1\n1 2 nan\n", 3, Syntax, "the value is `nan`; expected a number"),
        ("coordinate real general\n2 2 1\n1 2 18446744073709551616\n", 3, LimitExceeded, "below 2^64"),
        ("coordinate real general\n2 2 1\n1 2 1e999999999\n", 3, LimitExceeded, "below 2^64"),
        ("coordinate pattern general\n2 2 1\n1 2 3\n", 3, Syntax, "extra token `3`"),
    ] {
        assert_rejected("m.mtx", &format!("%%MatrixMarket matrix {text}"), line, kind, fragment);
    }
}

#[test]
fn rejects_invalid_qaplib_instances() {
    for (text, line, kind, fragment) in [
        ("1000000000000\n1 2\n", 1, LimitExceeded, "rank count is 1000000000000"),
        ("16385\n1 2\n", 1, LimitExceeded, "16385 rows; expected at most 16384"),
        ("16000\n1 2\n", 2, Syntax, "ends in row 1 of the first matrix"),
        ("2 70\n1 2\n3 4\n5 6\n7\n", 5, Syntax, "ends in row 2 of the second matrix"),
        ("1\n1\n2\n3\n", 4, Syntax, "extra token `3`"),
    ] {
        assert_rejected("q.dat", text, line, kind, fragment);
    }
}

#[test]
fn rejects_invalid_csv_list_rows() {
    for (text, line, kind, fragment) in [
        ("sender,receiver,bytes\n0,1,5\n\n1,0,lots\n", 4, Syntax, "the byte count is `lots`; expected a number"),
        ("sender,receiver,bytes\nx,1,5\n", 2, Syntax, "the sender is `x`; expected a number"),
        ("0,1,x\n1,0,5\n", 1, Syntax, "the byte count is `x`"),
        ("x,1,5\n1,0,5\n", 1, Syntax, "the sender is `x`"),
        ("sender,receiver,bytes\n0,1,-5\n", 2, InvalidValue, "the byte count is `-5`"),
        ("sender,receiver,bytes\n0,1\n", 2, Syntax, "the byte count is missing"),
        ("sender,receiver,bytes\n0,1,1,200\n", 2, Syntax, "has 4 cells; expected at most 3"),
        ("sender;receiver;bytes\n0;1;12 34\n", 2, Syntax, "the byte count is `12 34`"),
        ("sender,receiver,bytes\n0.5,1,5\n", 2, InvalidValue, "the sender is `0.5`; expected an integer"),
        ("sender,receiver,bytes\n0,1000000000000,5\n", 2, InvalidValue, "is 1000000000000; expected 0 to 16777215"),
        ("sender,receiver,bytes\n0,1,5\nTotal,,5\n", 3, Syntax, "the sender is `Total`"),
        ("bytes,sender,receiver\n5,0,1\n#N/A,1,0\n", 3, Syntax, "the byte count is `#N/A`"),
        ("sender,receiver,kind,bytes\n0,1,colective,5\n", 2, InvalidValue, "did you mean `collective`"),
    ] {
        assert_rejected("t.csv", text, line, kind, fragment);
    }
}

#[test]
fn rejects_invalid_csv_headers() {
    for (text, kind, fragment) in [
        ("sender,reciever,bytes,messages\n0,1,5,1\n", Syntax, "did you mean `receiver`"),
        ("sender,receiver,bytes,mesages\n0,1,5,1\n", Syntax, "did you mean `messages`"),
        ("sender,receiver,MB,messages\n0,1,5,1\n", Syntax, "no `bytes` column"),
        ("sender,receiver,bytes,size\n0,1,5,1\n", Ambiguous, "both `bytes` and `size`"),
        ("bytes,a,b\n5,0,1\n", Syntax, "no `sender` column"),
    ] {
        assert_rejected("t.csv", text, 1, kind, fragment);
    }
}

#[test]
fn rejects_invalid_csv_matrices() {
    for (text, line, kind, fragment) in [
        (",a,b,Total\na,0,5,5\nb,6,0,6\nTotal,6,5,11\n", 4, InvalidValue, "Delete the row and the column of totals"),
        ("0,5,0,0\n6,0,0,7\n", 1, Syntax, "2 rows of 4 values"),
        ("0,5,0,0\n6,0,0,7\n9,0,0,0\n", 1, Syntax, "3 rows of 4 values"),
        ("0,5,0,0\n6,0,0\n0,0,0,0\n0,0,8,0\n", 2, Syntax, "column 4 has no value"),
        ("0,5,0,0\n6,0,0,-7\n0,0,0,0\n0,0,8,0\n", 2, InvalidValue, "column 4: the value is `-7`"),
        ("0,5,0,0\n6,0,0,7\n0,0,0,0,1\n0,0,8,0\n", 3, Syntax, "columns 1 to 5; expected columns 1 to 4"),
        (",a,b\na,0,5\nc,6,0\n", 2, Inconsistent, "a column has the label `b`"),
        (",1,2,3\n1,,1,2\n2,1,,1\n3,2,1,\n", 1, Ambiguous, "write 0 on the diagonal"),
        (",0,1,3\n0,0,5,7\n1,5,0,2\n3,7,2,0\n", 1, Ambiguous, "expected consecutive labels"),
    ] {
        assert_rejected("t.csv", text, line, kind, fragment);
    }
}

#[test]
fn rejects_files_without_traffic_and_escapes_control_characters() {
    for (name, content, kind, fragment) in [
        ("t.csv", &b" \n"[..], Syntax, "the file is empty"),
        ("t.csv", b"sender,receiver,bytes\n", Syntax, "a header but no rows"),
        ("t.csv", b"just words\n", Syntax, "no rows of numbers"),
        ("t.xlsx", b"PK\x03\x04", Ambiguous, "--format"),
        ("t.graph", b"\x1f\x8b\x08\x1b[2J", Syntax, "expected a number"),
    ] {
        let error = read_content(name, content, &ReadOptions::default()).unwrap_err();
        assert_error(&error, kind, fragment);
        let message = error.to_string();
        assert!(message.contains(name) && !message.contains(char::is_control), "{message:?}");
    }
}
