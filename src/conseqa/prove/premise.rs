//! A name for each premise of each rule, so that tests can drop one and see what goes wrong.

use super::argument::{Judgment, Support};

macro_rules! premises {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Premise {
            $($name,)*
        }

        #[cfg(test)]
        impl Premise {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

premises! {
    // Values
    AdmitsNothing KeyPart PayloadIdentified OneComponentPerPosition RootIsRepeatable Deterministic
    RebuiltByReplay RebuiltFromStable SettledProducer
    ResultOfFixedRequest ResultOfSameSchema TargetReplays ErrorNotRetryable
    ReplayStable ResultKeyStable ErrorTerminal IntentOfOwnClass NotRaced
    // Transactions
    CommitKeyStable NoUnstableCommitKey OnlyBlindWrites SelectorStable WrittenValuesStable Unversioned
    BoundBeforehand
    // Decisions
    ConditionSpecified ConditionStable OutcomeKeyed NotRejectedArm
    // Idempotency
    DeliveredOnce DeliveryIdentified NoPathAdmitted TransactionReplays ExternalDeduplicates ExternalKeyStable
    RequestFixed RequestSchema TargetCollapses MessageFixed MessageIdentified ConsumerCollapses StagedByKeyed
    ArmReplaysOrInert
    // Result replay
    NoReturn WayReplays ResultStable InsertKeyed WayToInsertReplays
    // Recoverability
    SomePathFinishes TransactionResumes NoGuardOnResume ArtifactAvailable Redelivered SomeCaller EveryCallerRepeats
    NoOutsideCaller
    // Serialization and ordering
    OperationSerial LockKeyMatches Dispatched LaneAffinity LaneKeyMatches LaneSerial MemberKeyMatches ConsistentHash
    MemberSerial ExclusiveHandoff NoBatching TransportOrders GroupMatches BatchKeepsOrder NoLaunchOutlives
    // Accesses
    SelectorIsRead ExistenceIsRead LiteralFieldFixed UpsertByIdentity PinsIdentity IdentityFixed HolderComesFirst
    HolderSameSelector LockComesFirst LockCovers
    // Serializability
    AllSerializable OneCursor OwnLock CommittedRead WriteOrder ReadLocked ReadHeld
    CheckSameSelector VersionCompared VersionReadFirst VersionNeverRepeats WriteBumped BumpFindsTheRow
    ComparedWithThisRead ComparesAllConflicts NoOwnWriteBetween ReaderWritesNothing ReadsAtOneInstant
    NoWeakerWriter
    // Rows that are missing
    NoRowEnters RangeClosed LockedTheSameRow MissingRowPinned GuardBeforeCreation StaysOnTheRow CreatesNoRow
    NeverReplaced HasSnapshot UpsertMeetsTheRow
    // Parent locks
    ParentExists ParentExclusive SameParent ChildStays ParentLockedFirst ParentWritten
    // Transaction ordering
    ClosureSerializable GuardsPosition KeyIsTheRow FieldOnlyAdvances RowNeverRestarts
}

#[cfg(test)]
thread_local! {
    static DROPPED: std::cell::Cell<Option<Premise>> = const { std::cell::Cell::new(None) };
}

impl Premise {
    #[inline]
    pub fn holds(self, met: bool) -> bool {
        met || self.is_dropped()
    }

    #[inline]
    pub fn judge(self, judgment: Judgment) -> Judgment {
        if self.is_dropped() { judgment.or(Ok(Support::default())) } else { judgment }
    }

    /// Fails with `doubt` unless the premise is met.
    pub fn demand(self, met: bool, doubt: impl FnOnce() -> String) -> Result<(), String> {
        if self.holds(met) { Ok(()) } else { Err(doubt()) }
    }

    #[cfg(not(test))]
    fn is_dropped(self) -> bool {
        false
    }

    #[cfg(test)]
    fn is_dropped(self) -> bool {
        DROPPED.get() == Some(self)
    }

    /// Runs `prove` on this thread as if the premise always held.
    #[cfg(test)]
    pub fn dropped<T>(self, prove: impl FnOnce() -> T) -> T {
        DROPPED.set(Some(self));
        let result = prove();
        DROPPED.set(None);
        result
    }
}
