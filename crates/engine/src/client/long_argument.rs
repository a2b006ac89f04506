//! Lets the runtime read a long argument straight into the buffer that will be stored.

use slotwise_resp::Unfilled;

use super::Connection;
use crate::Core;

impl Core {
    /// Whether the client is in the middle of a long argument.
    #[inline]
    pub fn is_in_long_argument(&self, connection: Connection) -> bool {
        self[connection].parser.is_in_long_argument()
    }

    /// The buffer to which the client's next bytes belong, if they are all part of one argument.
    /// It comes back through [`Core::received_into`] before any other input.
    pub fn lend_buffer(&mut self, connection: Connection) -> Option<Unfilled> {
        let client = &mut self[connection];
        client.backlog.is_empty().then(|| client.parser.lend_buffer()).flatten()
    }

    /// Takes the buffer back, with so many more bytes in it.
    pub fn received_into(&mut self, connection: Connection, buffer: Vec<u8>, added: usize) {
        self.count_input(connection, added);
        self[connection].parser.return_buffer(buffer);
        self.received(connection, &[]);
    }
}
