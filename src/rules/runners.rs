//! What a test runner's output says of the tests that it ran.
