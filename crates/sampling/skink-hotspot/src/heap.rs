//! Access to the JVM's own memory.

/// No name in HotSpot's tables or code cache is longer.
const MAX_STRING_BYTES: usize = 256;

/// Reads memory that the JVM's structures point to. An implementation may abandon the walk at a bad address.
pub trait Heap {
    fn bytes(&self, address: u64, length: usize) -> Option<&[u8]>;

    fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        self.bytes(address, N)?.first_chunk().copied()
    }

    fn u8(&self, address: u64) -> Option<u8> {
        self.array(address).map(u8::from_le_bytes)
    }

    fn u16(&self, address: u64) -> Option<u16> {
        self.array(address).map(u16::from_le_bytes)
    }

    fn i32(&self, address: u64) -> Option<i32> {
        self.array(address).map(i32::from_le_bytes)
    }

    /// Reads a 32-bit size or offset, which must not be negative.
    fn size(&self, address: u64) -> Option<u64> {
        self.i32(address)?.try_into().ok()
    }

    fn u64(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    /// Reads a pointer, which must not be null. It is low enough that adding an offset to it cannot overflow.
    fn pointer(&self, address: u64) -> Option<u64> {
        self.u64(address).filter(|&pointer| pointer != 0 && pointer >> 57 == 0)
    }

    /// Returns the C string that the pointer at `address` points to.
    fn string(&self, address: u64) -> Option<&[u8]> {
        let start = self.pointer(address)?;
        let length = (start..).take(MAX_STRING_BYTES).position(|at| self.u8(at).is_none_or(|byte| byte == 0));
        self.bytes(start, length?)
    }
}
