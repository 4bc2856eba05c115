//! The outcomes of a frame.

/// What the program did with a frame. Each verdict has a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Verdict {
    /// Left to the kernel: it is not for a service address, or is nothing that has a flow.
    Passed,
    /// Kept, since its bucket has no owner yet.
    Unowned,
    /// Kept, since this server owns its bucket.
    Local,
    /// Sent to its bucket's owner.
    Forwarded,
    /// Sent to its bucket's second hop, since this server has no socket for it.
    SecondHop,
    /// Taken out of the tunnel and kept.
    Received,
    /// Kept, since its QUIC connection ID names this server.
    QuicLocal,
    /// Sent to the server that its QUIC connection ID names.
    QuicForwarded,
    /// An ICMP too-big message, kept since this server owns the flow that it quotes.
    TooBigLocal,
    /// An ICMP too-big message, sent to the owner of the flow that it quotes.
    TooBigForwarded,
    /// A fragment, kept since this server owns the bucket of its addresses.
    FragmentLocal,
    /// A fragment, sent to the owner of the bucket of its addresses.
    FragmentForwarded,
    /// Dropped by a rule of the filter.
    Filtered,
    /// Dropped, since it is over the rate that a rule allows.
    RateLimited,
    /// A packet of demand or of a flood, which the server had room for. Nothing more is done with it.
    LoadServed,
    /// The same, with no room.
    LoadDropped,
    /// Any other packet, dropped with the load around it.
    Overloaded,
    /// Dropped: a header is cut short or makes no sense.
    Malformed,
    /// Dropped: the kernel refused a call, such as one for room for the tunnel's header.
    Failed,
}

impl Verdict {
    pub const ALL: [Self; 19] = [
        Self::Passed,
        Self::Unowned,
        Self::Local,
        Self::Forwarded,
        Self::SecondHop,
        Self::Received,
        Self::QuicLocal,
        Self::QuicForwarded,
        Self::TooBigLocal,
        Self::TooBigForwarded,
        Self::FragmentLocal,
        Self::FragmentForwarded,
        Self::Filtered,
        Self::RateLimited,
        Self::LoadServed,
        Self::LoadDropped,
        Self::Overloaded,
        Self::Malformed,
        Self::Failed,
    ];

    /// Its counter's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Unowned => "unowned",
            Self::Local => "local",
            Self::Forwarded => "forwarded",
            Self::SecondHop => "second_hop",
            Self::Received => "received",
            Self::QuicLocal => "quic_local",
            Self::QuicForwarded => "quic_forwarded",
            Self::TooBigLocal => "too_big_local",
            Self::TooBigForwarded => "too_big_forwarded",
            Self::FragmentLocal => "fragment_local",
            Self::FragmentForwarded => "fragment_forwarded",
            Self::Filtered => "filtered",
            Self::RateLimited => "rate_limited",
            Self::LoadServed => "load_served",
            Self::LoadDropped => "load_dropped",
            Self::Overloaded => "overloaded",
            Self::Malformed => "malformed",
            Self::Failed => "failed",
        }
    }
}
