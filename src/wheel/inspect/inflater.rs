//! A raw deflate decoder whose state can be copied. zlib-rs offers that only through zlib's own interface.
//! libdeflate would take a quarter less time, but needs the whole library in memory.

use std::cell::Cell;
use std::io::{self, BufRead};

use libz_rs_sys::{
    Z_NO_FLUSH, Z_OK, Z_STREAM_END, inflate, inflateCopy, inflateEnd, inflateInit2_, inflateReset, z_stream,
    zlibVersion,
};

/// The largest window; negative for a stream with no header.
const RAW_DEFLATE: i32 = -15;

/// Boxed, since zlib's interface allows the state to point back at its stream.
pub struct Inflater(Box<z_stream>);

thread_local! {
    /// Thousands of these large aligned allocations, one for each small file, would fragment the heap.
    static SPARE: Cell<Option<Inflater>> = const { Cell::new(None) };
}

impl Inflater {
    /// Saves the inflater for reuse by this thread's next stream.
    pub fn recycle(self) {
        SPARE.set(Some(self));
    }

    pub fn new() -> Self {
        if let Some(mut spare) = SPARE.take() {
            // SAFETY: the stream is initialised.
            assert_eq!(unsafe { inflateReset(&mut *spare.0) }, Z_OK);
            return spare;
        }
        let mut stream = Box::<z_stream>::default();
        // SAFETY: the stream is a fresh one, with the default allocator.
        let status =
            unsafe { inflateInit2_(&mut *stream, RAW_DEFLATE, zlibVersion(), size_of::<z_stream>() as i32) };
        assert_eq!(status, Z_OK, "out of memory");
        // A stream with nowhere to write cannot be copied.
        stream.next_out = std::ptr::dangling_mut();
        Self(stream)
    }

    /// Fills `output`, unless the stream ends first. Returns the count of bytes.
    pub fn fill(&mut self, input: &mut impl BufRead, output: &mut [u8]) -> io::Result<usize> {
        let clamp = |length: usize| u32::try_from(length).unwrap_or(u32::MAX);
        let mut position = 0;
        while position < output.len() {
            let (from, to) = (input.fill_buf()?, &mut output[position..]);
            let (offered, wanted) = (clamp(from.len()), clamp(to.len()));
            let stream = &mut *self.0;
            (stream.next_in, stream.avail_in) = (from.as_ptr(), offered);
            (stream.next_out, stream.avail_out) = (to.as_mut_ptr(), wanted);
            // SAFETY: the stream is initialised, and its pointers and counts are those of two live slices.
            let status = unsafe { inflate(stream, Z_NO_FLUSH) };
            input.consume((offered - stream.avail_in) as usize);
            position += (wanted - stream.avail_out) as usize;
            match status {
                Z_STREAM_END => break,
                Z_OK => {}
                _ => {
                    return Err(io::Error::new(io::ErrorKind::InvalidData, "its compressed data is damaged"));
                }
            }
        }
        Ok(position)
    }
}

impl Clone for Inflater {
    fn clone(&self) -> Self {
        let mut stream = Box::<z_stream>::default();
        // SAFETY: the source is initialised, and the copy overwrites a stream that owns nothing.
        let status = unsafe { inflateCopy(&mut *stream, &*self.0) };
        assert_eq!(status, Z_OK, "out of memory");
        Self(stream)
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream is initialised, and is not used again.
        unsafe { inflateEnd(&mut *self.0) };
    }
}
