create extension hstore;
create extension ltree;
create extension citext;
create extension isn;
create type size as enum ('small', 'very, large');
create type parcel as (grams int, label text);
create domain weight as numeric(7,3) not null;
create domain net_weight as weight;
create domain moment as timestamp(2);
create domain scores as int[];
create table texts (id serial primary key, host inet not null, net cidr, mac macaddr, seats int4range not null default '[1,2)', stay tstzrange,
  page xml not null default '<p/>', words tsvector not null, place ltree not null, mail citext not null default 'x', book isbn,
  tags hstore not null, size size not null default 'small', joined text not null default 'a' || 'b', parcel parcel not null, query tsquery, data bytea not null);
create table numbers (id int generated always as identity primary key, cost money not null, flag bit not null default '1', mask bit(11) not null default '00100000001',
  bits varbit not null, weight weight, net net_weight default 1, free numeric not null default 1.50, fixed numeric(8,3) not null default 2, tiny float4);
create table times (id int primary key, day date not null, at time not null default '01:02:03.25', short time(1) not null, zoned timetz not null,
  stamp timestamp not null default now(), moment moment not null, instant timestamptz not null, span interval not null default '90 minutes', brief interval(1) not null);
create table shapes (id int primary key, spot point not null, line line not null, edge lseg not null, frame box not null, route path not null,
  plot polygon not null, ring circle not null);
create table lists (id int primary key, small int2[] not null, reals float8[], amounts numeric(6,1)[], free numeric[], names varchar(9)[] default '{}',
  blobs bytea[], docs jsonb[], ids uuid[], days date[], clocks time(3)[], stamps timestamp[], instants timestamptz[], hosts inet[], spans daterange[],
  sizes size[], tags hstore[], places ltree[], scores scores, parcels parcel[], weights weight[]);
create table odd_key (a int[], h hstore, ip inet, s size, b bit(9), primary key (a, h, ip, s, b));
create table large (id int primary key, n int, h hstore storage external, t text[] storage external, u uuid[] storage external,
  i int[] storage external, f float8[] storage external, b bytea storage external, x xml storage external);
-- changes
insert into texts values (default, '192.0.2.7/24', '2001:db8::/32', '02:00:5e:10:00:01', '[3,9]', '[2031-05-06 07:08+02,)', '<p a="é">x</p>', 'cold:2 tea',
  'shop.tea.green', 'Ann@Example.org', '0-306-40615-2', 'zebra=>1, é=>NULL, "a \"b\""=>"c\\d", 😀=>""', 'very, large', default, '(5,"a b")', 'tea & !milk', '\xfbff00');
update texts set tags = (select hstore(array_agg('key' || g), array_agg(g::text)) from generate_series(1, 30) g);
insert into numbers values (default, -1234567.89, '0', '10000000010', '0001000000001', 1.5, default, 0.000000012300, -0.001, 1e-45);
insert into times values (1, '1955-11-05', '23:59:59.999999', '12:00:00.5', '01:30:00.25+05:30', '1969-07-20 20:17:40.123456', '2031-01-02 03:04:05.6',
  '2031-03-30 01:30:00.5+01', '-1 year -5 months +3 days -04:05:06.5', '0.5 s');
insert into shapes values (1, '(1.5,-2e10)', '{1,-1,0.25}', '[(0,1),(2,3)]', '(5,6),(1,2)', '[(0,0),(1,1),(2,0)]', '((0,0),(4,0),(4,3))', '<(1,1),0.5>');
update shapes set route = pclose(route), plot = '((0,0),(4,0),(4,3),(0,0))';
insert into lists values (1, '{-1,NULL}', '{NaN,-0,1e100}', '{-1.5,NULL}', '{1.500,100}', '{"",NULL,"NULL","a,\"b\\"}', array['\x00ff'::bytea, null],
  array['{"a": [1]}'::jsonb, 'null'], '{6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d}', '{2031-01-02,NULL}', '{01:02:03.456}', '{"1901-01-02 03:04:05.678901"}',
  '{"2031-01-02 03:04:05+01"}', '{::1}', '{"[2031-01-01,2031-02-01)",empty}', '{small,"very, large"}', array['a=>1'::hstore, null], '{a.b,c}', '{1,2}',
  array['(1,x)'::parcel], '{1.5}');
insert into lists (id, small) values (2, '{}');
insert into odd_key values ('{1,NULL}', 'zebra=>1, b=>2, aaa=>3', '::1', 'small', '100000001');
insert into large select 1, 1, hstore('k', s), array[s], array_fill('6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d'::uuid, array[200]), array_fill(1, array[800]),
  array_fill(1, array[400]), s::bytea, s::xml from repeat('tea', 1000) s;
update large set n = 2;
delete from texts;
delete from numbers;
delete from times;
delete from shapes;
delete from lists;
delete from odd_key;
