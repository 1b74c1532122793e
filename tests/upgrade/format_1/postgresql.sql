-- Invented data, written by Revtrail at 19d5c1e. See README.md.


SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


CREATE TABLE public.change_checks (
    serial bigint NOT NULL,
    change bigint NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    status text NOT NULL,
    url text,
    source text NOT NULL
);


CREATE SEQUENCE public.change_checks_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.change_checks_serial_seq OWNED BY public.change_checks.serial;


CREATE TABLE public.change_comments (
    serial bigint NOT NULL,
    change bigint NOT NULL,
    id text NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    author text NOT NULL COLLATE pg_catalog."C",
    "time" bigint NOT NULL,
    text text NOT NULL,
    source text NOT NULL,
    path text NOT NULL,
    line integer NOT NULL,
    span text,
    side integer NOT NULL,
    parent_id text,
    unresolved boolean NOT NULL,
    tag text
);


CREATE SEQUENCE public.change_comments_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.change_comments_serial_seq OWNED BY public.change_comments.serial;


CREATE TABLE public.change_commits (
    change bigint NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    member boolean NOT NULL,
    landed boolean NOT NULL
);


CREATE TABLE public.change_drafts (
    change bigint NOT NULL,
    user_id integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    sha text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL,
    path text NOT NULL,
    line integer NOT NULL,
    side integer NOT NULL,
    parent_id text,
    unresolved boolean NOT NULL,
    "time" bigint NOT NULL
);


CREATE TABLE public.change_messages (
    serial bigint NOT NULL,
    change bigint NOT NULL,
    id text NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    author text COLLATE pg_catalog."C",
    "time" bigint NOT NULL,
    text text NOT NULL,
    source text NOT NULL,
    tag text,
    real_author text COLLATE pg_catalog."C"
);


CREATE SEQUENCE public.change_messages_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.change_messages_serial_seq OWNED BY public.change_messages.serial;


CREATE TABLE public.change_reviewers (
    change bigint NOT NULL,
    account text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    "time" bigint NOT NULL,
    source text NOT NULL,
    set_by text COLLATE pg_catalog."C"
);


CREATE TABLE public.change_votes (
    change bigint NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL,
    value integer NOT NULL,
    "time" bigint NOT NULL,
    source text NOT NULL,
    origin text NOT NULL,
    tag text,
    post_submit boolean NOT NULL
);


CREATE TABLE public.change_words (
    rowid bigint NOT NULL,
    words text NOT NULL
);


CREATE TABLE public.changes (
    id bigint NOT NULL,
    repo_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    visible boolean NOT NULL,
    source text NOT NULL,
    status text NOT NULL,
    subject text NOT NULL,
    branch text NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    created bigint NOT NULL,
    updated bigint NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    change_id text COLLATE pg_catalog."C",
    submitted bigint,
    url text,
    patch_set integer DEFAULT 1 NOT NULL,
    topic text,
    hashtags text DEFAULT ''::text NOT NULL,
    wip boolean DEFAULT false NOT NULL,
    submitter text COLLATE pg_catalog."C",
    submission_id text,
    revert_of bigint,
    notice text,
    comment_count integer DEFAULT 0 NOT NULL,
    unresolved_count integer DEFAULT 0 NOT NULL,
    locally_updated bigint
);


CREATE TABLE public.commit_links (
    commit_id bigint NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    named_sha text COLLATE pg_catalog."C",
    named_change_id text,
    named_subject text,
    named_id bigint,
    target_id bigint,
    matched_by text
);


CREATE TABLE public.commit_paths (
    commit_id bigint NOT NULL,
    path_id bigint NOT NULL,
    status text NOT NULL
);


CREATE TABLE public.commit_people (
    commit_id bigint NOT NULL,
    role text NOT NULL,
    identity_id bigint NOT NULL,
    source text NOT NULL,
    "position" integer NOT NULL
);


CREATE TABLE public.commit_reviews (
    commit_id bigint NOT NULL,
    "position" integer NOT NULL,
    host text NOT NULL,
    number bigint,
    url text NOT NULL
);


CREATE TABLE public.commit_tallies (
    block_id bigint NOT NULL,
    month integer NOT NULL,
    verdict text NOT NULL,
    review_state text NOT NULL,
    commits integer NOT NULL
);


CREATE TABLE public.commit_tests (
    sha text NOT NULL COLLATE pg_catalog."C",
    repo_id integer NOT NULL,
    status text NOT NULL,
    configs json NOT NULL
);


CREATE TABLE public.commit_tickets (
    commit_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    relation text NOT NULL
);


CREATE TABLE public.commit_words (
    rowid bigint NOT NULL,
    words text NOT NULL
);


CREATE TABLE public.commits (
    id bigint NOT NULL,
    repo_id integer NOT NULL,
    number integer NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL,
    author_id bigint NOT NULL,
    author_name text NOT NULL,
    author_email text NOT NULL,
    author_time bigint NOT NULL,
    author_offset integer NOT NULL,
    committer_name text NOT NULL,
    committer_email text NOT NULL,
    committer_time bigint NOT NULL,
    committer_offset integer NOT NULL,
    review_state text NOT NULL,
    reviewer_names text NOT NULL,
    has_tester boolean NOT NULL,
    change_id text COLLATE pg_catalog."C",
    tree text NOT NULL,
    parents text NOT NULL,
    parent_numbers text NOT NULL,
    reach_base bigint,
    reach bytea NOT NULL,
    footers text NOT NULL,
    message text NOT NULL
);


CREATE TABLE public.counters (
    name text NOT NULL,
    last bigint NOT NULL
);


CREATE TABLE public.former_mappings (
    id integer NOT NULL,
    repo_id integer NOT NULL,
    snapshot text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    mapped_by text NOT NULL,
    mapped_at bigint NOT NULL,
    ended_by text NOT NULL,
    ended_at bigint NOT NULL
);


CREATE SEQUENCE public.former_mappings_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.former_mappings_id_seq OWNED BY public.former_mappings.id;


CREATE TABLE public.github_pulls (
    change bigint NOT NULL,
    updated bigint NOT NULL,
    ask_again bigint,
    merge_sha text COLLATE pg_catalog."C",
    commits json NOT NULL
);


CREATE TABLE public.identities (
    id bigint NOT NULL,
    repo_id integer NOT NULL,
    name text NOT NULL,
    email text NOT NULL,
    address text NOT NULL,
    person text NOT NULL,
    person_name text NOT NULL,
    search_text text NOT NULL
);


CREATE TABLE public.patch_sets (
    change bigint NOT NULL,
    number integer NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    "time" bigint NOT NULL,
    uploader text COLLATE pg_catalog."C",
    description text NOT NULL,
    base text
);


CREATE TABLE public.paths (
    id bigint NOT NULL,
    repo_id integer NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C"
);


CREATE TABLE public.person_tallies (
    block_id bigint NOT NULL,
    month integer NOT NULL,
    identity_id bigint NOT NULL,
    authored integer NOT NULL,
    reviewed integer NOT NULL
);


CREATE TABLE public.pins (
    repo_id integer NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    secured boolean NOT NULL
);


CREATE TABLE public.provider_identities (
    issuer text NOT NULL,
    subject text NOT NULL,
    user_id integer NOT NULL
);


CREATE TABLE public.refs (
    repo_id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL,
    peeled text NOT NULL,
    peeled_type text NOT NULL,
    "time" bigint NOT NULL,
    commit_id bigint
);


CREATE TABLE public.remediation_claims (
    commit_id bigint NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C"
);


CREATE TABLE public.repositories (
    id integer NOT NULL,
    name text NOT NULL,
    source text NOT NULL,
    store text NOT NULL,
    settings json NOT NULL,
    removed boolean NOT NULL,
    generation bigint NOT NULL,
    first_number integer NOT NULL,
    last_number integer NOT NULL,
    commit_count integer NOT NULL,
    tracked text,
    notes text,
    mailmap text,
    indexed_with text,
    judged_with text,
    sync_state text NOT NULL,
    sync_done integer NOT NULL,
    sync_total integer NOT NULL,
    sync_error text,
    synced_at bigint
);


CREATE SEQUENCE public.repositories_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.repositories_id_seq OWNED BY public.repositories.id;


CREATE TABLE public.review_accounts (
    repo_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    email text,
    username text,
    name_origin text NOT NULL,
    number bigint NOT NULL,
    search_text text NOT NULL,
    named_by bigint
);


CREATE TABLE public.review_marks (
    repo_id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);


CREATE TABLE public.run_blocks (
    run_id integer NOT NULL,
    block integer NOT NULL,
    outcomes bytea NOT NULL,
    messages bytea,
    timings bytea
);


CREATE TABLE public.run_overviews (
    run_id integer NOT NULL,
    overview bytea NOT NULL
);


CREATE TABLE public.runs (
    id integer NOT NULL,
    repo_id integer NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    series text NOT NULL COLLATE pg_catalog."C",
    config text NOT NULL,
    mode text NOT NULL,
    filter text NOT NULL,
    status text NOT NULL,
    passed bigint NOT NULL,
    failed bigint NOT NULL,
    crashed bigint NOT NULL,
    expected_failure bigint NOT NULL,
    skipped bigint NOT NULL,
    not_run bigint NOT NULL,
    unknown bigint NOT NULL,
    retried_tests integer NOT NULL,
    whole boolean NOT NULL,
    comparable boolean NOT NULL,
    problems json NOT NULL,
    warnings json NOT NULL,
    build_url text,
    user_id integer NOT NULL,
    uploaded_at bigint NOT NULL,
    idempotency_key text,
    fingerprint text
);


CREATE SEQUENCE public.runs_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;


CREATE TABLE public.sessions (
    digest text NOT NULL,
    user_id integer NOT NULL,
    expires_at bigint NOT NULL
);


CREATE TABLE public.sign_in_attempts (
    key text NOT NULL,
    tries integer NOT NULL,
    expires_at bigint NOT NULL
);


CREATE TABLE public.site_secrets (
    name text NOT NULL,
    value text NOT NULL
);


CREATE TABLE public.snapshot_mappings (
    repo_id integer NOT NULL,
    snapshot text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    mapped_by text NOT NULL,
    mapped_at bigint NOT NULL
);


CREATE TABLE public.supplied_names (
    repo_id integer NOT NULL,
    handle text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    email text
);


CREATE TABLE public.sync_turns (
    repo_id integer NOT NULL,
    requested bigint NOT NULL,
    served bigint NOT NULL,
    ended_at double precision NOT NULL
);


CREATE TABLE public.tally_blocks (
    commit_id bigint NOT NULL,
    repo_id integer NOT NULL,
    block integer NOT NULL,
    fingerprint text NOT NULL
);


CREATE TABLE public.test_names (
    repo_id integer NOT NULL,
    block integer NOT NULL,
    names bytea NOT NULL
);


CREATE TABLE public.tokens (
    id integer NOT NULL,
    user_id integer NOT NULL,
    label text NOT NULL,
    digest text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);


CREATE SEQUENCE public.tokens_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;


CREATE TABLE public.untied_changes (
    change bigint NOT NULL
);


CREATE TABLE public.users (
    id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    email text NOT NULL,
    role text NOT NULL,
    password_hash text,
    disabled boolean NOT NULL,
    created_at bigint NOT NULL,
    CONSTRAINT ck_users_role CHECK ((role = ANY (ARRAY['member'::text, 'maintainer'::text, 'bot'::text, 'admin'::text])))
);


CREATE SEQUENCE public.users_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.users_id_seq OWNED BY public.users.id;


CREATE TABLE public.verdicts (
    commit_id bigint NOT NULL,
    verdict text NOT NULL,
    reasons text NOT NULL,
    line text,
    merge_outcome text,
    is_provisional boolean NOT NULL
);


CREATE TABLE public.waivers (
    id integer NOT NULL,
    repo_id integer NOT NULL,
    target text NOT NULL,
    tips json NOT NULL,
    excluded json,
    kinds json NOT NULL,
    reason text NOT NULL,
    waived_by text NOT NULL,
    waived_at bigint NOT NULL,
    withdrawn_by text,
    withdrawn_at bigint
);


CREATE SEQUENCE public.waivers_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.waivers_id_seq OWNED BY public.waivers.id;


CREATE TABLE public.webhook_secrets (
    repo_id integer NOT NULL,
    secret text NOT NULL
);


ALTER TABLE ONLY public.change_checks ALTER COLUMN serial SET DEFAULT nextval('public.change_checks_serial_seq'::regclass);


ALTER TABLE ONLY public.change_comments ALTER COLUMN serial SET DEFAULT nextval('public.change_comments_serial_seq'::regclass);


ALTER TABLE ONLY public.change_messages ALTER COLUMN serial SET DEFAULT nextval('public.change_messages_serial_seq'::regclass);


ALTER TABLE ONLY public.former_mappings ALTER COLUMN id SET DEFAULT nextval('public.former_mappings_id_seq'::regclass);


ALTER TABLE ONLY public.repositories ALTER COLUMN id SET DEFAULT nextval('public.repositories_id_seq'::regclass);


ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);


ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);


ALTER TABLE ONLY public.users ALTER COLUMN id SET DEFAULT nextval('public.users_id_seq'::regclass);


ALTER TABLE ONLY public.waivers ALTER COLUMN id SET DEFAULT nextval('public.waivers_id_seq'::regclass);


INSERT INTO public.alembic_version VALUES ('0008');




INSERT INTO public.change_comments VALUES (1, 1, 'first', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001', 1700042400, 'Spell it out', 'gerrit', 'a.txt', 1, NULL, 1, NULL, true, NULL);
INSERT INTO public.change_comments VALUES (2, 1, 'ec8cc10f3f9d7f1825830ba9', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'user:1', 1799542261, 'Tab	here, back\slash, zebra 🦓', 'local', 'a.txt', 2, '2 0 2 1', 1, NULL, true, NULL);


INSERT INTO public.change_commits VALUES (1, '23b5f2d533411226856b8784ab66c273e2cc5d68', true, false);


INSERT INTO public.change_drafts VALUES (1, 1, 'fc2d9f14a561ce1d', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'A line draft', 'a.txt', 1, 1, NULL, true, 1799542261);
INSERT INTO public.change_drafts VALUES (1, 1, 'e3b0c44298fc1c14', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'A summary draft', '/PATCHSET_LEVEL', 0, 1, NULL, false, 1799542261);


INSERT INTO public.change_messages VALUES (1, 1, '45395c7c742d936d1ad898f101a1a2ee88f51474', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'gerrit:1001@5e7f0c1a-0000-4000-8000-000000000001', 1700000300, 'Uploaded patch set 1.', 'gerrit', NULL, NULL);
INSERT INTO public.change_messages VALUES (2, 1, '01a2321cc94f429397188405eb196defc5ce7034', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001', 1700000420, 'Patch Set: Code-Review=+1', 'gerrit', NULL, NULL);
INSERT INTO public.change_messages VALUES (3, 1, '03c305c4f0d3401ea212de1fc43fd31a94fa50b2', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'user:1', 1799542261, 'Patch Set 1: Code-Review-2

(1 comment)

Not yet', 'local', NULL, NULL);


INSERT INTO public.change_reviewers VALUES (1, 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001', 'REVIEWER', 1700000420, 'gerrit', 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001');
INSERT INTO public.change_reviewers VALUES (1, 'user:1', 'REVIEWER', 1799542261, 'local', 'user:1');


INSERT INTO public.change_votes VALUES (1, '23b5f2d533411226856b8784ab66c273e2cc5d68', 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001', 'Code-Review', 1, 1700000420, 'gerrit', 'direct', NULL, false);
INSERT INTO public.change_votes VALUES (1, '23b5f2d533411226856b8784ab66c273e2cc5d68', 'user:1', 'Code-Review', -2, 1799542261, 'local', 'direct', NULL, false);


INSERT INTO public.change_words VALUES (1, ' uploaded patch set 1 patch set code review 1 patch set 1 code review 2 1 comment not yet spell it out tab here back slash zebra ');


INSERT INTO public.changes VALUES (1, 1, 'gerrit:7', 7, true, 'gerrit', 'open', 'Change 7', 'refs/heads/main', 'gerrit:1001@5e7f0c1a-0000-4000-8000-000000000001', 1700000300, 1799542261, '23b5f2d533411226856b8784ab66c273e2cc5d68', 'I0000000000000000000000000000000000000007', NULL, NULL, 1, NULL, '', false, NULL, NULL, NULL, NULL, 2, 2, 1799542261);
INSERT INTO public.changes VALUES (2, 1, 'dc61df974b69a952ef64e1649fe073877c5b3f7d', 900000002, true, 'trailers', 'merged', 'Before the policy', 'refs/heads/main', 'email:mira@example.org', 1700000060, 1700000060, 'dc61df974b69a952ef64e1649fe073877c5b3f7d', NULL, 1700000060, NULL, 1, NULL, '', false, NULL, NULL, NULL, NULL, 0, 0, NULL);
INSERT INTO public.changes VALUES (3, 1, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', 900000003, true, 'trailers', 'merged', 'Unsigned aardvark', 'refs/heads/main', 'email:mira@example.org', 1700000120, 1700000120, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', NULL, 1700000120, NULL, 1, NULL, '', false, NULL, NULL, NULL, NULL, 0, 0, NULL);
INSERT INTO public.changes VALUES (4, 1, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 900000004, true, 'trailers', 'merged', 'KERN-1 Add pooling', 'refs/heads/main', 'email:mira@example.org', 1700000180, 1700000180, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', NULL, 1700000180, NULL, 1, NULL, '', false, NULL, NULL, NULL, NULL, 0, 0, NULL);
INSERT INTO public.changes VALUES (5, 1, '39487306ad40fa3566d535460942afeea6613e67', 900000005, false, 'trailers', 'unknown', 'Soon rewritten', 'refs/heads/main', 'email:mira@example.org', 1700000480, 1700000480, '39487306ad40fa3566d535460942afeea6613e67', NULL, NULL, NULL, 1, NULL, '', false, NULL, NULL, NULL, NULL, 0, 0, NULL);




INSERT INTO public.commit_paths VALUES (1825361616196075524, 1, 'A');
INSERT INTO public.commit_paths VALUES (1825361165224509441, 2, 'A');
INSERT INTO public.commit_paths VALUES (1825361294073528325, 2, 'A');
INSERT INTO public.commit_paths VALUES (1825361358498037766, 2, 'M');
INSERT INTO public.commit_paths VALUES (1825361229649018882, 3, 'A');
INSERT INTO public.commit_paths VALUES (1825361294073528325, 3, 'A');
INSERT INTO public.commit_paths VALUES (1825361294073528323, 4, 'A');
INSERT INTO public.commit_paths VALUES (1825361294073528325, 4, 'A');


INSERT INTO public.commit_people VALUES (1825361165224509441, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361165224509441, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361229649018882, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361229649018882, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528323, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528323, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528323, 'reviewer', 2, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528323, 'signer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528325, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528325, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361294073528325, 'signer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361358498037766, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361358498037766, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361358498037766, 'reviewer', 3, 'gerrit', 1000000);
INSERT INTO public.commit_people VALUES (1825361616196075524, 'author', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361616196075524, 'committer', 1, 'commit', 0);
INSERT INTO public.commit_people VALUES (1825361616196075524, 'signer', 1, 'commit', 0);




INSERT INTO public.commit_tallies VALUES (1825361294073528323, 24286, 'exempt', 'none', 1);
INSERT INTO public.commit_tallies VALUES (1825361294073528323, 24286, 'fail', 'none', 1);
INSERT INTO public.commit_tallies VALUES (1825361294073528323, 24286, 'pass', 'independent', 1);


INSERT INTO public.commit_tests VALUES ('39487306ad40fa3566d535460942afeea6613e67', 1, 'passed', '{"python": "passed"}');
INSERT INTO public.commit_tests VALUES ('6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 1, 'failed', '{"neon": "failed", "python": "failed"}');
INSERT INTO public.commit_tests VALUES ('ca857467cdc408c8ecdddb9cdce5de7906d0439c', 1, 'passed', '{"neon": "passed"}');


INSERT INTO public.commit_tickets VALUES (1825361294073528323, 'KERN-1', 'mentions');


INSERT INTO public.commit_words VALUES (1825361165224509441, ' before the policy ');
INSERT INTO public.commit_words VALUES (1825361229649018882, ' unsigned aardvark ');
INSERT INTO public.commit_words VALUES (1825361294073528323, ' kern 1 add pooling signed off by mira okonkwo mira example org reviewed by tobias lindqvist tobias example org ');
INSERT INTO public.commit_words VALUES (1825361294073528325, ' squashed release signed off by mira okonkwo mira example org ');
INSERT INTO public.commit_words VALUES (1825361358498037766, ' change 7 change id i0000000000000000000000000000000000000007 ');
INSERT INTO public.commit_words VALUES (1825361616196075524, ' soon rewritten signed off by mira okonkwo mira example org ');


INSERT INTO public.commits VALUES (1825361165224509441, 1, 1, 'dc61df974b69a952ef64e1649fe073877c5b3f7d', 'Before the policy', 1, 'Mira Okonkwo', 'mira@example.org', 1700000060, 60, 'Mira Okonkwo', 'mira@example.org', 1700000060, 60, 'none', '', false, NULL, '6218aaa5fc1a58f5b32cbee55bc0cb0954022787', '', '', NULL, '\x0100000002000000', '
', 'Before the policy
');
INSERT INTO public.commits VALUES (1825361229649018882, 1, 2, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', 'Unsigned aardvark', 1, 'Mira Okonkwo', 'mira@example.org', 1700000120, 60, 'Mira Okonkwo', 'mira@example.org', 1700000120, 60, 'none', '', false, NULL, '0e2ea95a1e408253681cc51d12f62ab837b03d1a', 'dc61df974b69a952ef64e1649fe073877c5b3f7d', '1', NULL, '\x0100000003000000', '
', 'Unsigned aardvark
');
INSERT INTO public.commits VALUES (1825361294073528323, 1, 3, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 'KERN-1 Add pooling', 1, 'Mira Okonkwo', 'mira@example.org', 1700000180, 60, 'Mira Okonkwo', 'mira@example.org', 1700000180, 60, 'independent', 'Tobias Lindqvist', false, NULL, '495fadc8be97f524ff8946f2cd842c8be601c0bf', 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', '2', NULL, '\x0100000004000000', '
signed-off-by=mira okonkwo <mira@example.org>
reviewed-by=tobias lindqvist <tobias@example.org>
', 'KERN-1 Add pooling

Signed-off-by: Mira Okonkwo <mira@example.org>
Reviewed-by: Tobias Lindqvist <tobias@example.org>
');
INSERT INTO public.commits VALUES (1825361294073528325, 1, 5, '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', 'Squashed release', 1, 'Mira Okonkwo', 'mira@example.org', 1700000180, 60, 'Mira Okonkwo', 'mira@example.org', 1700000180, 60, 'none', '', false, NULL, '495fadc8be97f524ff8946f2cd842c8be601c0bf', '', '', NULL, '\x0500000006000000', '
signed-off-by=mira okonkwo <mira@example.org>
', 'Squashed release

Signed-off-by: Mira Okonkwo <mira@example.org>
');
INSERT INTO public.commits VALUES (1825361358498037766, 1, 6, '23b5f2d533411226856b8784ab66c273e2cc5d68', 'Change 7', 1, 'Mira Okonkwo', 'mira@example.org', 1700000240, 60, 'Mira Okonkwo', 'mira@example.org', 1700000240, 60, 'independent', 'Gerrit User 1002', false, 'I0000000000000000000000000000000000000007', '78d8358d52f353afce34b77889afdb415a52ecb1', '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', '3', NULL, '\x01000000040000000600000007000000', '
change-id=i0000000000000000000000000000000000000007
', 'Change 7

Change-Id: I0000000000000000000000000000000000000007
');
INSERT INTO public.commits VALUES (1825361616196075524, 1, 4, '39487306ad40fa3566d535460942afeea6613e67', 'Soon rewritten', 1, 'Mira Okonkwo', 'mira@example.org', 1700000480, 60, 'Mira Okonkwo', 'mira@example.org', 1700000480, 60, 'none', '', false, NULL, '3a591432d83073f981f986c02ffc54cfbbdd9948', '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', '3', NULL, '\x0100000005000000', '
signed-off-by=mira okonkwo <mira@example.org>
', 'Soon rewritten

Signed-off-by: Mira Okonkwo <mira@example.org>
');


INSERT INTO public.counters VALUES ('changes', 5);
INSERT INTO public.counters VALUES ('identities', 3);
INSERT INTO public.counters VALUES ('paths', 4);
INSERT INTO public.counters VALUES ('commits', 6);


INSERT INTO public.former_mappings VALUES (1, 1, '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', 'public-1', 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', 'noor', 1799542262, 'noor', 1799542262);




INSERT INTO public.identities VALUES (1, 1, 'Mira Okonkwo', 'mira@example.org', 'mira@example.org', 'mira@example.org', 'Mira Okonkwo', 'mira okonkwo mira@example.org mira@example.org mira okonkwo');
INSERT INTO public.identities VALUES (2, 1, 'Tobias Lindqvist', 'tobias@example.org', 'tobias@example.org', 'tobias@example.org', 'Tobias Lindqvist', 'tobias lindqvist tobias@example.org tobias@example.org tobias lindqvist');
INSERT INTO public.identities VALUES (3, 1, 'Gerrit User 1002', '', '', 'gerrit user 1002', 'Gerrit User 1002', 'gerrit user 1002  gerrit user 1002 gerrit user 1002');


INSERT INTO public.patch_sets VALUES (1, 1, '23b5f2d533411226856b8784ab66c273e2cc5d68', 1700000300, 'gerrit:1001@5e7f0c1a-0000-4000-8000-000000000001', '', NULL);


INSERT INTO public.paths VALUES (1, 1, 'README.md');
INSERT INTO public.paths VALUES (2, 1, 'a.txt');
INSERT INTO public.paths VALUES (3, 1, 'b.txt');
INSERT INTO public.paths VALUES (4, 1, 'c.txt');


INSERT INTO public.person_tallies VALUES (1825361294073528323, 24286, 1, 3, 0);
INSERT INTO public.person_tallies VALUES (1825361294073528323, 24286, 2, 0, 1);


INSERT INTO public.pins VALUES (1, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', true);
INSERT INTO public.pins VALUES (1, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', true);
INSERT INTO public.pins VALUES (1, '39487306ad40fa3566d535460942afeea6613e67', true);
INSERT INTO public.pins VALUES (1, '23b5f2d533411226856b8784ab66c273e2cc5d68', true);
INSERT INTO public.pins VALUES (1, 'dc61df974b69a952ef64e1649fe073877c5b3f7d', true);
INSERT INTO public.pins VALUES (1, '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', true);




INSERT INTO public.refs VALUES (1, 'refs/changes/07/7/1', '23b5f2d533411226856b8784ab66c273e2cc5d68', '23b5f2d533411226856b8784ab66c273e2cc5d68', 'commit', 1700000240, 1825361358498037766);
INSERT INTO public.refs VALUES (1, 'refs/heads/main', '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 'commit', 1700000180, 1825361294073528323);
INSERT INTO public.refs VALUES (1, 'refs/tags/public-1', '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', 'commit', 1700000180, 1825361294073528325);
INSERT INTO public.refs VALUES (1, 'refs/tags/v1', 'dc61df974b69a952ef64e1649fe073877c5b3f7d', 'dc61df974b69a952ef64e1649fe073877c5b3f7d', 'commit', 1700000060, 1825361165224509441);




INSERT INTO public.repositories VALUES (1, 'demo', 'file:///invented/demo.git', '04ec1a7907074fb0', '{"description": "Invented kernels", "branch": "main", "excluded_refs": ["scratch/*"], "ticket_url": "https://tickets.example.org/{key}", "ticket_projects": ["KERN"], "github": null, "dco": {"merges": "check", "bots": ["bot@example.org"], "remediation": "third-party", "mailmap": false, "coauthors": "ignore", "since": ["dc61df974b69a952ef64e1649fe073877c5b3f7d"]}, "dco_since": ["v1"]}', false, 5, 1, 6, 6, 'refs/heads/main', NULL, '', 'f78c948924b250b0b3ad80874b94b09a9972b00b72a31cf99cebeb1531ad4016', 'c07a130585e43f6ceb92f6535966f16f570bebb94c88dccb227da01416a2e327', 'ready', 0, 0, NULL, 1799542270);


INSERT INTO public.review_accounts VALUES (1, 'email:mira@example.org', 'Mira Okonkwo', 'mira@example.org', NULL, 'recorded', 2113048514, 'mira okonkwo mira@example.org ', NULL);
INSERT INTO public.review_accounts VALUES (1, 'email:tobias@example.org', 'Tobias Lindqvist', 'tobias@example.org', NULL, 'recorded', 1655561708, 'tobias lindqvist tobias@example.org ', NULL);
INSERT INTO public.review_accounts VALUES (1, 'gerrit:1001@5e7f0c1a-0000-4000-8000-000000000001', 'Mira Okonkwo', 'mira@example.org', NULL, 'inferred', 1001, 'mira okonkwo mira@example.org ', NULL);
INSERT INTO public.review_accounts VALUES (1, 'gerrit:1002@5e7f0c1a-0000-4000-8000-000000000001', 'Gerrit User 1002', NULL, NULL, 'none', 1002, 'gerrit user 1002  ', NULL);
INSERT INTO public.review_accounts VALUES (1, 'user:1', 'noor', 'noor@example.org', 'noor', 'recorded', 900000001, 'noor noor@example.org noor', NULL);


INSERT INTO public.review_marks VALUES (1, 'branch:refs/heads/main', '0100000004000000');
INSERT INTO public.review_marks VALUES (1, 'index:first number', '1');
INSERT INTO public.review_marks VALUES (1, 'meta:7', '01a2321cc94f429397188405eb196defc5ce7034');


INSERT INTO public.run_blocks VALUES (1, 0, '\x789c6364641805a360148c5000000bff0003', NULL, '\x785e8b560a4fccc95148cec94fced64730154a3273539562b9181918184078148c86c068088c86c068088c86c068088c86c068088c86c068088c86c068088c86c068080cf710507064600061e05800230068d80b43');
INSERT INTO public.run_blocks VALUES (2, 0, '\x789c636462661805a360148c4c00001bf80007', '\x785eab563254b28a5672ad28484d2e492cc9cccf53502f4bccc94c5157484bcccc494dd153d23188d551322242552d00bdeb189e', '\x785e8b560a4fccc95148cec94fced64730154a3273539562b9181918184078148c86c068088c86c068088c86c068088c86c068088c86c068088c86c068088c86c068080cf710507064600061e05800230068d80b43');
INSERT INTO public.run_blocks VALUES (3, 0, '\x789c6360606064621805a360148c4400000ff50004', '\x785eab563251b28a5672ad28484d2e492cc9cccf53502f4bccc94c5157484bcccc494dd153d23188ad0500fd6a0cb8', '\x785e8b5672292d4a2cc9cccf538ae56240028c4036088f82d110180d81d110180d81d110180d81d110180d81d110180d81d110180d81d110180d81e118020a8e0c0c200cecff330200680d0513');
INSERT INTO public.run_blocks VALUES (4, 0, '\x789c63606060641805a360148c48000007fd0002', NULL, '\x785e8b5672292d4a2cc9cccf538ae56240028cc89c51f668088c86c068088c86c068088c86c068088c86c068088c86c068088c86c068088c86c0b00a010547060646002bdd04b0');


INSERT INTO public.run_overviews VALUES (1, '\x789c5551cb6ec23010fc15cb175f0204ca2344e2528a2a245e6a512f55858cbd25961c3bf203b542f9f7ae791c7af3ce8c6777672fd4dbe804785a7e5ee8b7d2404bbaaf80c4465b2e6946ad5327656889ac75350fc873a13b8d83107e9177d1187088ce6dddc4002b7574dc25a6022e1373a11fe0bcb2267d75f541dc8487f30d9d9df36ede89c68106ee4192e7a8b424b60948fa925c98f5ac244c2b137f58461877a24a007a9d0b9e1003d624a49f0adb80113a95396bc9ab0aa4e2be9a1d99e0c568321c4f8414c3bc10050829e5718a258c244ca6f958e6c3a7a960383b2e53732357caa440babd7f7373ad244fd3a1f01d40a2a28fcf65007785fd1dd8570e2378542f3ce07a81d45626cfdddb62be5daf977bdab6190de0030a07ed57464fcec6261de4f1c6ced160f079467d54e17e2cc3ebe4b3596c37bd9db518cf09bb5ca53e85de70efd36c8336995e3f3e8cfaed1f2f8da4ec');
INSERT INTO public.run_overviews VALUES (2, '\x789cb552cb6edb3010fc1582175e145b960bd915904b53a30810274162f41218064dae2c021249f061b830f4ef5dca4a5127bdf646ce0c77677778a6de4427c0d3eaed4c6bd502ade8a601126d6bb8a419354e1d94a615b2c6753c20cf457b631d84f00b7917b50687e89de96c0cf0a0f68ebbc434c06562cef42738af8c4e4f5db71317e1ee78416f8ff924bf89da410bdc8324dfa26a25313620e92b7266c6b38ab056e978621961dc89260158ebb8e409d160744266e9622c68d1a66bce7af24305d270dfdcee5959d7f3455ed68ba510b22eeab9907328450ecbaf305b0094655940bddc33f48ec3745ccb07a5d34226d32bdfbc55922777287c0590a8f852e0f93e801b70dc269d21b0691ceee0fdf69d079c2f90cec854f4f96575f7b45edf6f68df6734800f289cf7db8c1e9c89f692888f2a24f1e3eae971fa6c0c2ee190428901dd205164b403eff9218956270b220c0e081b5c325273cc544e5250608dc3f8f28c0a13359e66198513ef6c3bc6af63b74f8121ae79f7b1ed740d5cd37edb671f6cbd9a3a74fcf4b7adf9ffb0555cdb1adb4e5fe2e0ea7d6fbbb10aaa0797638dcff3d0b1a14f3fd472ef5390d8fb620d8f7d9af41f1daf1e0a879f6b946fc7967f2cf4bf01826d1a8d');
INSERT INTO public.run_overviews VALUES (3, '\x789c4d904b6ec3300c44af6270938d10b44157def706dd1541c15a8ca3c2fa40228b14866e939be462a56cc3ed4ac40c356fa4194a943c5081fe7d868b9b087a78bb5227698a68c140cc6e74017a7563f6c8ea7f4970ac56961028ab907e984a53ae84b62973ad069aa6b9a77a3630e62869851471dc28eba900e1217a554e063c958263735f6f890646763174876f9c9c3d7417d47ef6d8c89462d62a4f06862841a7670374439fa6ed2941fc676bf26220a0df7947ce8fbb78867ade6b7dfc452c3b5bc0bf5bb0614afb8684a5905dd6d7423ad616b6acee61f517062175f3');
INSERT INTO public.run_overviews VALUES (4, '\x789c358e310ac3300c45af52347b68569fa35b29c5c46ae292c8c6b286127cf748a6d9c4fbe2fd7f0067a93332f8e7019fb4217878ac7893b2e510c141ae6949045ed35cf7d034ff0aa5a6511522ac0acaaf211b5931442347ef0e8ca977ea2f074bcd52ace4badf731652d9dd014b6aff0114761b3088eac60f5b7709cc184d66b6915f86a99ff21e434b');


INSERT INTO public.runs VALUES (1, 1, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', 'ca53d52711e3e953', 'neon', 'precommit', '', 'passed', 2, 0, 0, 0, 0, 0, 0, 0, true, true, '[]', '[]', NULL, 3, 1799542261, NULL, NULL);
INSERT INTO public.runs VALUES (2, 1, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 'ca53d52711e3e953', 'neon', 'precommit', '', 'failed', 1, 1, 1, 0, 0, 0, 0, 0, true, true, '[]', '[]', NULL, 3, 1799542261, NULL, NULL);
INSERT INTO public.runs VALUES (3, 1, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 'f34ebc357a505fe0', 'python', '', '', 'failed', 1, 1, 0, 0, 0, 0, 0, 0, true, true, '[]', '[]', NULL, 3, 1799542261, 'job-3', '825ab6e25d4a3a86f76baf55bc90e65a79b0ae3b9417111929ccb62e78711538');
INSERT INTO public.runs VALUES (4, 1, '39487306ad40fa3566d535460942afeea6613e67', 'f34ebc357a505fe0', 'python', '', '', 'passed', 1, 0, 0, 0, 0, 0, 0, 0, true, true, '[]', '[]', NULL, 3, 1799542261, NULL, NULL);


INSERT INTO public.sessions VALUES ('87b2381a46fd075af8ce576356429dd854269c52b5b935c860ce26a812b76d90', 1, 1802134259);


INSERT INTO public.sign_in_attempts VALUES ('a15c9f518da60f6e69e3d5c2f986dc42fec4073cccab1817934a5ca28f03753d', 0, 1799543158);
INSERT INTO public.sign_in_attempts VALUES ('c976d19889a6ea83020e3613de5ba922459b0c5d1b12c0b5b5ea040babc89fd2', 0, 1799543158);
INSERT INTO public.sign_in_attempts VALUES ('375d40bf3041c9d40c47d4aad9b004ea077703fcc0c5d440cfd1f82eee88407c', 0, 1799543158);
INSERT INTO public.sign_in_attempts VALUES ('988ab40026d68fb3a266308135c3ec13d6e61aa759a32468fd0d847388c14bb1', 0, 1799543160);
INSERT INTO public.sign_in_attempts VALUES ('65806e5e7c74686c548459bbd91c3d766b1dc1886554ee08308502b6dbafdd33', 0, 1799543160);


INSERT INTO public.site_secrets VALUES ('cookies', '226a477d385361426e8dc76c1771dc86b0f0fb392dd7d6ef5236fd0e3f637977');


INSERT INTO public.snapshot_mappings VALUES (1, '9b476c3dfb0acb8a0ba54afca6ebbb21c4abecaa', 'public-1', '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', 'noor', 1799542262);




INSERT INTO public.sync_turns VALUES (1, 1, 1, 1799542270.2511206);


INSERT INTO public.tally_blocks VALUES (1825361294073528323, 1, 0, 'f7f90f58d80d91b03faf0e1c746bb255612a84d748c91fd270222fb4034bec07');


INSERT INTO public.test_names VALUES (1, 0, '\x785ef373f5f7d30fc8cfcfc9cc4bd7f74dace0f24311484dcc838804e7a795e42656e80795e67115976696a4ea25a6a41443992545879794e6960000da301b30');


INSERT INTO public.tokens VALUES (1, 1, 'laptop', '98682dfa7237619fae277d26c9216eba5ce5868fb483db7323a09ea8902fa1f4', 1799542259, NULL);
INSERT INTO public.tokens VALUES (2, 1, 'lost', '3d320e202024dcc1e5efa855c6b01cf9772dbccc19169d6b169659270c0fdd64', 1799542259, 1799542259);
INSERT INTO public.tokens VALUES (3, 3, '', 'faa5a58dc6f4d3d887aceefeee92c540a4f7f693b23c5cac1505d8d2651fa42c', 1799542261, NULL);




INSERT INTO public.users VALUES (1, 'noor', 'noor@example.org', 'admin', '$argon2id$v=19$m=65536,t=3,p=4$jwkWl2p3w9W2K80Vek163A$HXoLzqDSgAefsndvv1uH/w/r2Q+HxVl5RHFCuqlDc4g', false, 1799542258);
INSERT INTO public.users VALUES (2, 'hal', 'hal@example.org', 'member', '$argon2id$v=19$m=65536,t=3,p=4$5YN/usX2Oe81tjvzxVm2NQ$iSrFzrsuh6qmr0Gcgf+3hq8u/PYy3PRYa0sExArfRSo', true, 1799542260);
INSERT INTO public.users VALUES (3, 'ci', 'ci@example.org', 'bot', NULL, false, 1799542261);


INSERT INTO public.verdicts VALUES (1825361165224509441, 'exempt', 'before-policy', NULL, NULL, false);
INSERT INTO public.verdicts VALUES (1825361229649018882, 'fail', 'no-signoff', NULL, NULL, false);
INSERT INTO public.verdicts VALUES (1825361294073528323, 'pass', 'signed-by-author', 'Signed-off-by: Mira Okonkwo <mira@example.org>', NULL, false);
INSERT INTO public.verdicts VALUES (1825361294073528325, 'pass', 'signed-by-author', 'Signed-off-by: Mira Okonkwo <mira@example.org>', NULL, false);
INSERT INTO public.verdicts VALUES (1825361358498037766, 'fail', 'no-signoff', NULL, NULL, false);
INSERT INTO public.verdicts VALUES (1825361616196075524, 'pass', 'signed-by-author', 'Signed-off-by: Mira Okonkwo <mira@example.org>', NULL, false);


INSERT INTO public.waivers VALUES (1, 1, 'ca857467cdc408c8ecdddb9cdce5de7906d0439c', '["ca857467cdc408c8ecdddb9cdce5de7906d0439c"]', NULL, '["dco-fail"]', 'Certified by mail', 'noor', 1799542262, NULL, NULL);
INSERT INTO public.waivers VALUES (2, 1, 'v1..main~1', '["6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b"]', '["dc61df974b69a952ef64e1649fe073877c5b3f7d"]', '["no-review"]', 'Reviewed in person', 'noor', 1799542262, NULL, NULL);
INSERT INTO public.waivers VALUES (3, 1, '6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b', '["6ff3706f78ccdf2f3cd3e6c0e89e17ee6662ef8b"]', NULL, '["tests-failed"]', 'A faulty board', 'noor', 1799542262, 'noor', 1799542262);


INSERT INTO public.webhook_secrets VALUES (1, 'a05eb247e90139bb052eec5ee51471edb7bdb5ce371b6bfe3272a1e42718c87f');


SELECT pg_catalog.setval('public.change_checks_serial_seq', 1, false);


SELECT pg_catalog.setval('public.change_comments_serial_seq', 2, true);


SELECT pg_catalog.setval('public.change_messages_serial_seq', 3, true);


SELECT pg_catalog.setval('public.former_mappings_id_seq', 1, true);


SELECT pg_catalog.setval('public.repositories_id_seq', 1, true);


SELECT pg_catalog.setval('public.runs_id_seq', 4, true);


SELECT pg_catalog.setval('public.tokens_id_seq', 3, true);


SELECT pg_catalog.setval('public.users_id_seq', 3, true);


SELECT pg_catalog.setval('public.waivers_id_seq', 3, true);


ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


ALTER TABLE ONLY public.change_words
    ADD CONSTRAINT change_words_pkey PRIMARY KEY (rowid);


ALTER TABLE ONLY public.commit_words
    ADD CONSTRAINT commit_words_pkey PRIMARY KEY (rowid);


ALTER TABLE ONLY public.change_checks
    ADD CONSTRAINT pk_change_checks PRIMARY KEY (serial);


ALTER TABLE ONLY public.change_comments
    ADD CONSTRAINT pk_change_comments PRIMARY KEY (serial);


ALTER TABLE ONLY public.change_commits
    ADD CONSTRAINT pk_change_commits PRIMARY KEY (change, sha);


ALTER TABLE ONLY public.change_drafts
    ADD CONSTRAINT pk_change_drafts PRIMARY KEY (change, user_id, id);


ALTER TABLE ONLY public.change_messages
    ADD CONSTRAINT pk_change_messages PRIMARY KEY (serial);


ALTER TABLE ONLY public.change_reviewers
    ADD CONSTRAINT pk_change_reviewers PRIMARY KEY (change, account);


ALTER TABLE ONLY public.change_votes
    ADD CONSTRAINT pk_change_votes PRIMARY KEY (change, sha, account, label);


ALTER TABLE ONLY public.changes
    ADD CONSTRAINT pk_changes PRIMARY KEY (id);


ALTER TABLE ONLY public.commit_links
    ADD CONSTRAINT pk_commit_links PRIMARY KEY (commit_id, "position");


ALTER TABLE ONLY public.commit_paths
    ADD CONSTRAINT pk_commit_paths PRIMARY KEY (commit_id, path_id);


ALTER TABLE ONLY public.commit_people
    ADD CONSTRAINT pk_commit_people PRIMARY KEY (commit_id, role, identity_id, source);


ALTER TABLE ONLY public.commit_reviews
    ADD CONSTRAINT pk_commit_reviews PRIMARY KEY (commit_id, "position");


ALTER TABLE ONLY public.commit_tallies
    ADD CONSTRAINT pk_commit_tallies PRIMARY KEY (block_id, month, verdict, review_state);


ALTER TABLE ONLY public.commit_tests
    ADD CONSTRAINT pk_commit_tests PRIMARY KEY (sha, repo_id);


ALTER TABLE ONLY public.commit_tickets
    ADD CONSTRAINT pk_commit_tickets PRIMARY KEY (commit_id, key);


ALTER TABLE ONLY public.commits
    ADD CONSTRAINT pk_commits PRIMARY KEY (id);


ALTER TABLE ONLY public.counters
    ADD CONSTRAINT pk_counters PRIMARY KEY (name);


ALTER TABLE ONLY public.former_mappings
    ADD CONSTRAINT pk_former_mappings PRIMARY KEY (id);


ALTER TABLE ONLY public.github_pulls
    ADD CONSTRAINT pk_github_pulls PRIMARY KEY (change);


ALTER TABLE ONLY public.identities
    ADD CONSTRAINT pk_identities PRIMARY KEY (id);


ALTER TABLE ONLY public.patch_sets
    ADD CONSTRAINT pk_patch_sets PRIMARY KEY (change, number);


ALTER TABLE ONLY public.paths
    ADD CONSTRAINT pk_paths PRIMARY KEY (id);


ALTER TABLE ONLY public.person_tallies
    ADD CONSTRAINT pk_person_tallies PRIMARY KEY (block_id, month, identity_id);


ALTER TABLE ONLY public.pins
    ADD CONSTRAINT pk_pins PRIMARY KEY (repo_id, sha);


ALTER TABLE ONLY public.provider_identities
    ADD CONSTRAINT pk_provider_identities PRIMARY KEY (issuer, subject);


ALTER TABLE ONLY public.refs
    ADD CONSTRAINT pk_refs PRIMARY KEY (repo_id, name);


ALTER TABLE ONLY public.remediation_claims
    ADD CONSTRAINT pk_remediation_claims PRIMARY KEY (commit_id, target);


ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT pk_repositories PRIMARY KEY (id);


ALTER TABLE ONLY public.review_accounts
    ADD CONSTRAINT pk_review_accounts PRIMARY KEY (repo_id, key);


ALTER TABLE ONLY public.review_marks
    ADD CONSTRAINT pk_review_marks PRIMARY KEY (repo_id, name);


ALTER TABLE ONLY public.run_blocks
    ADD CONSTRAINT pk_run_blocks PRIMARY KEY (run_id, block);


ALTER TABLE ONLY public.run_overviews
    ADD CONSTRAINT pk_run_overviews PRIMARY KEY (run_id);


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);


ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT pk_sessions PRIMARY KEY (digest);


ALTER TABLE ONLY public.sign_in_attempts
    ADD CONSTRAINT pk_sign_in_attempts PRIMARY KEY (key);


ALTER TABLE ONLY public.site_secrets
    ADD CONSTRAINT pk_site_secrets PRIMARY KEY (name);


ALTER TABLE ONLY public.snapshot_mappings
    ADD CONSTRAINT pk_snapshot_mappings PRIMARY KEY (repo_id, snapshot);


ALTER TABLE ONLY public.supplied_names
    ADD CONSTRAINT pk_supplied_names PRIMARY KEY (repo_id, handle);


ALTER TABLE ONLY public.sync_turns
    ADD CONSTRAINT pk_sync_turns PRIMARY KEY (repo_id);


ALTER TABLE ONLY public.tally_blocks
    ADD CONSTRAINT pk_tally_blocks PRIMARY KEY (commit_id);


ALTER TABLE ONLY public.test_names
    ADD CONSTRAINT pk_test_names PRIMARY KEY (repo_id, block);


ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);


ALTER TABLE ONLY public.untied_changes
    ADD CONSTRAINT pk_untied_changes PRIMARY KEY (change);


ALTER TABLE ONLY public.users
    ADD CONSTRAINT pk_users PRIMARY KEY (id);


ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT pk_verdicts PRIMARY KEY (commit_id);


ALTER TABLE ONLY public.waivers
    ADD CONSTRAINT pk_waivers PRIMARY KEY (id);


ALTER TABLE ONLY public.webhook_secrets
    ADD CONSTRAINT pk_webhook_secrets PRIMARY KEY (repo_id);


ALTER TABLE ONLY public.changes
    ADD CONSTRAINT uq_changes_number_repo_id UNIQUE (number, repo_id);


ALTER TABLE ONLY public.changes
    ADD CONSTRAINT uq_changes_repo_id_key UNIQUE (repo_id, key);


ALTER TABLE ONLY public.commits
    ADD CONSTRAINT uq_commits_repo_id_number UNIQUE (repo_id, number);


ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT uq_repositories_name UNIQUE (name);


ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT uq_repositories_store UNIQUE (store);


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_repo_id_idempotency_key UNIQUE (repo_id, idempotency_key);


ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_digest UNIQUE (digest);


ALTER TABLE ONLY public.users
    ADD CONSTRAINT uq_users_name UNIQUE (name);


CREATE INDEX ix_change_checks_change ON public.change_checks USING btree (change);


CREATE INDEX ix_change_comments_change ON public.change_comments USING btree (change);


CREATE INDEX ix_change_commits_sha ON public.change_commits USING btree (sha);


CREATE INDEX ix_change_messages_change ON public.change_messages USING btree (change);


CREATE INDEX ix_change_reviewers_account ON public.change_reviewers USING btree (account);


CREATE INDEX ix_change_votes_account ON public.change_votes USING btree (account);


CREATE INDEX ix_change_words ON public.change_words USING gin (string_to_array(words, ' '::text));


CREATE INDEX ix_changes_change_id ON public.changes USING btree (change_id);


CREATE INDEX ix_changes_sha ON public.changes USING btree (sha);


CREATE INDEX ix_changes_status ON public.changes USING btree (status) WHERE (status <> 'merged'::text);


CREATE INDEX ix_changes_updated_number ON public.changes USING btree (updated, number);


CREATE INDEX ix_commit_links_target_id ON public.commit_links USING btree (target_id);


CREATE INDEX ix_commit_paths_path_id_commit_id_status ON public.commit_paths USING btree (path_id, commit_id, status);


CREATE INDEX ix_commit_people_identity_id_role_commit_id ON public.commit_people USING btree (identity_id, role, commit_id);


CREATE INDEX ix_commit_reviews_number ON public.commit_reviews USING btree (number);


CREATE INDEX ix_commit_tests_status ON public.commit_tests USING btree (status);


CREATE INDEX ix_commit_tickets_key_commit_id ON public.commit_tickets USING btree (key, commit_id);


CREATE INDEX ix_commit_words ON public.commit_words USING gin (string_to_array(words, ' '::text));


CREATE INDEX ix_commits_change_id ON public.commits USING btree (change_id);


CREATE INDEX ix_commits_repo_id_id_number ON public.commits USING btree (repo_id, id, number);


CREATE INDEX ix_commits_sha ON public.commits USING btree (sha);


CREATE INDEX ix_former_mappings_repo_id ON public.former_mappings USING btree (repo_id);


CREATE INDEX ix_github_pulls_merge_sha ON public.github_pulls USING btree (merge_sha);


CREATE INDEX ix_identities_address ON public.identities USING hash (address);


CREATE INDEX ix_identities_person ON public.identities USING hash (person);


CREATE INDEX ix_identities_repo_id ON public.identities USING btree (repo_id);


CREATE INDEX ix_patch_sets_sha ON public.patch_sets USING btree (sha);


CREATE INDEX ix_paths_path ON public.paths USING spgist (path);


CREATE UNIQUE INDEX ix_provider_identities_user_id_issuer ON public.provider_identities USING btree (user_id, issuer);


CREATE INDEX ix_review_accounts_number ON public.review_accounts USING btree (number);


CREATE INDEX ix_run_blocks_block_run_id_outcomes ON public.run_blocks USING btree (block, run_id, outcomes);


CREATE INDEX ix_runs_repo_id_series_sha ON public.runs USING btree (repo_id, series, sha);


CREATE INDEX ix_runs_sha_repo_id ON public.runs USING btree (sha, repo_id);


CREATE INDEX ix_sessions_user_id ON public.sessions USING btree (user_id);


CREATE INDEX ix_sign_in_attempts_expires_at ON public.sign_in_attempts USING btree (expires_at);


CREATE INDEX ix_tokens_user_id ON public.tokens USING btree (user_id);


CREATE INDEX ix_verdicts_provisional ON public.verdicts USING btree (commit_id) WHERE is_provisional;


CREATE INDEX ix_verdicts_verdict_commit_id ON public.verdicts USING btree (verdict, commit_id);


CREATE INDEX ix_waivers_repo_id ON public.waivers USING btree (repo_id);


ALTER TABLE ONLY public.change_checks
    ADD CONSTRAINT fk_change_checks_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_comments
    ADD CONSTRAINT fk_change_comments_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_commits
    ADD CONSTRAINT fk_change_commits_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_drafts
    ADD CONSTRAINT fk_change_drafts_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_drafts
    ADD CONSTRAINT fk_change_drafts_user_id FOREIGN KEY (user_id) REFERENCES public.users(id);


ALTER TABLE ONLY public.change_messages
    ADD CONSTRAINT fk_change_messages_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_reviewers
    ADD CONSTRAINT fk_change_reviewers_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.change_votes
    ADD CONSTRAINT fk_change_votes_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.changes
    ADD CONSTRAINT fk_changes_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_links
    ADD CONSTRAINT fk_commit_links_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_people
    ADD CONSTRAINT fk_commit_people_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_reviews
    ADD CONSTRAINT fk_commit_reviews_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_tallies
    ADD CONSTRAINT fk_commit_tallies_block_id FOREIGN KEY (block_id) REFERENCES public.tally_blocks(commit_id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_tests
    ADD CONSTRAINT fk_commit_tests_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commit_tickets
    ADD CONSTRAINT fk_commit_tickets_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.commits
    ADD CONSTRAINT fk_commits_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.former_mappings
    ADD CONSTRAINT fk_former_mappings_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.github_pulls
    ADD CONSTRAINT fk_github_pulls_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.identities
    ADD CONSTRAINT fk_identities_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.patch_sets
    ADD CONSTRAINT fk_patch_sets_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.paths
    ADD CONSTRAINT fk_paths_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.person_tallies
    ADD CONSTRAINT fk_person_tallies_block_id FOREIGN KEY (block_id) REFERENCES public.tally_blocks(commit_id) ON DELETE CASCADE;


ALTER TABLE ONLY public.pins
    ADD CONSTRAINT fk_pins_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.provider_identities
    ADD CONSTRAINT fk_provider_identities_user_id FOREIGN KEY (user_id) REFERENCES public.users(id);


ALTER TABLE ONLY public.refs
    ADD CONSTRAINT fk_refs_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.remediation_claims
    ADD CONSTRAINT fk_remediation_claims_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.review_accounts
    ADD CONSTRAINT fk_review_accounts_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.review_marks
    ADD CONSTRAINT fk_review_marks_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.run_blocks
    ADD CONSTRAINT fk_run_blocks_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.run_overviews
    ADD CONSTRAINT fk_run_overviews_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT fk_runs_user_id FOREIGN KEY (user_id) REFERENCES public.users(id);


ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT fk_sessions_user_id FOREIGN KEY (user_id) REFERENCES public.users(id);


ALTER TABLE ONLY public.snapshot_mappings
    ADD CONSTRAINT fk_snapshot_mappings_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.supplied_names
    ADD CONSTRAINT fk_supplied_names_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.sync_turns
    ADD CONSTRAINT fk_sync_turns_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.tally_blocks
    ADD CONSTRAINT fk_tally_blocks_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.tally_blocks
    ADD CONSTRAINT fk_tally_blocks_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.test_names
    ADD CONSTRAINT fk_test_names_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT fk_tokens_user_id FOREIGN KEY (user_id) REFERENCES public.users(id);


ALTER TABLE ONLY public.untied_changes
    ADD CONSTRAINT fk_untied_changes_change FOREIGN KEY (change) REFERENCES public.changes(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT fk_verdicts_commit_id FOREIGN KEY (commit_id) REFERENCES public.commits(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.waivers
    ADD CONSTRAINT fk_waivers_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.webhook_secrets
    ADD CONSTRAINT fk_webhook_secrets_repo_id FOREIGN KEY (repo_id) REFERENCES public.repositories(id) ON DELETE CASCADE;



