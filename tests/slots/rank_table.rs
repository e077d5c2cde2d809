//! The output of print_slot.c, and the invariant that relates a placed run to its reference launch.

/// The line of one rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankRow {
    pub appnum: i32,
    pub program: String,
    pub host: String,
    /// The `name=value` fields: CPU masks, GPUs, local indices and MPI's locality.
    pub fields: String,
}

impl RankRow {
    #[track_caller]
    pub fn get_field(&self, name: &str) -> &str {
        self.fields.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('=')).unwrap()
    }

    pub fn get_slot(&self) -> (&str, &str) {
        (&self.host, &self.fields)
    }
}

/// The rows of one job, indexed by rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankTable(pub Vec<RankRow>);

impl RankTable {
    /// Returns `None` unless `text` has one line for each rank of one job.
    pub fn parse_output(text: &str) -> Option<Self> {
        let parse_line = |line: &str| {
            let [rank, appnum, program, host, fields] = line.splitn(5, ' ').collect::<Vec<_>>().try_into().ok()?;
            let row = RankRow {
                appnum: appnum.parse().ok()?,
                program: program.into(),
                host: host.into(),
                fields: fields.into(),
            };
            Some((rank.parse::<usize>().ok()?, row))
        };
        let mut rows: Vec<_> =
            text.lines().filter(|line| line.contains(" cpus=")).map(parse_line).collect::<Option<_>>()?;
        rows.sort_by_key(|&(rank, _)| rank);
        let is_one_job = !rows.is_empty() && rows.iter().map(|&(rank, _)| rank).eq(0..rows.len());
        is_one_job.then(|| Self(rows.into_iter().map(|(_, row)| row).collect()))
    }

    pub fn list_hosts(&self) -> Vec<&str> {
        self.0.iter().map(|row| &*row.host).collect()
    }

    pub fn list_field(&self, name: &str) -> Vec<&str> {
        self.0.iter().map(|row| row.get_field(name)).collect()
    }

    pub fn list_programs(&self) -> Vec<(i32, &str)> {
        self.0.iter().map(|row| (row.appnum, &*row.program)).collect()
    }

    pub fn list_sorted_slots(&self) -> Vec<(&str, &str)> {
        let mut slots: Vec<_> = self.0.iter().map(RankRow::get_slot).collect();
        slots.sort_unstable();
        slots
    }

    /// Removes Open MPI's socket and core locality from each rank that is not bound to one CPU.
    ///
    /// The locality depends on whether the launcher bound the rank. On a host with one socket, `--bind-to none` and
    /// `--bind-to socket` give equal masks, so a trace cannot tell which of them to reproduce.
    pub fn remove_ambiguous_locality(mut self) -> Self {
        for row in self.0.iter_mut().filter(|row| row.get_field("cpus").contains(',')) {
            row.fields.truncate(row.fields.find(" socket=").unwrap());
        }
        self
    }

    pub fn is_on_one_host(&self, (first_rank, second_rank): (usize, usize)) -> bool {
        self.0[first_rank].host == self.0[second_rank].host
    }

    /// Asserts that this run differs from `reference` at most in which rank has which slot.
    #[track_caller]
    pub fn assert_same_slots(&self, reference: &Self) {
        assert_eq!(self.list_sorted_slots(), reference.list_sorted_slots(), "the slots differ from the reference's");
        assert_eq!(self.list_programs(), reference.list_programs(), "a rank changed its program or MPI_APPNUM");
        assert_eq!(self.0[0].host, reference.0[0].host, "rank 0 left its host");
    }

    /// Also asserts that each of `pairs` is on one host only in this run, which a fallback cannot achieve.
    #[track_caller]
    pub fn assert_joins_pairs(&self, reference: &Self, pairs: &[(usize, usize)]) {
        self.assert_same_slots(reference);
        for &pair in pairs {
            assert!(!reference.is_on_one_host(pair), "the reference has {pair:?} on one host: {reference:#?}");
            assert!(self.is_on_one_host(pair), "ranks {pair:?} are on different hosts: {self:#?}");
        }
    }

    /// Asserts the invariant, and that the pair of [`crate::site::PROGRAM`] was joined.
    #[track_caller]
    pub fn assert_placed(&self, reference: &Self) {
        self.assert_joins_pairs(reference, &[(0, 3)]);
    }
}
