create type parcel_state as enum ('packed', 'lost, then found', 'delivered');
create table parcels (
  id serial primary key, small smallint not null default 5, big bigint, price numeric(12,2) default 1.5, wide numeric(40,10), loose numeric,
  weight real, volume double precision, fragile boolean default true, label text default 'it''s', code char(4), barcode bytea,
  due date default '2020-01-02', opens time, closes time(3), local timetz, packed timestamp, sent timestamp(3), seen timestamptz not null default now(),
  details json, tags jsonb, tracking uuid default gen_random_uuid(), state parcel_state default 'packed');
create table "odd keys" (name text, ratio float8, amount numeric(6,2), n int, primary key (amount, name, ratio));
create table keyless (a int, b text);
alter table parcels replica identity full;
alter table "odd keys" replica identity full;
alter table keyless replica identity full;
-- changes
insert into parcels values
  (1, -32768, 9223372036854775807, -12.34, -123456789012345678901234567890.0123456789, 123.4500, 1.1, 1e20, false, E'a"b\\\né\U0001F600', 'ab', '\x00ff',
   '1582-10-04', '24:00:00', '01:02:03.456', '01:02:03.5+02', '1969-12-31 23:59:59.999999', '1960-01-02 03:04:05.678', '2020-03-29 01:30:00.6+01',
   '{"a": 1}', '[1, {"b": null}]', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'lost, then found');
insert into parcels (id, weight, volume, packed, seen) values (2, 'NaN', '-Infinity', 'infinity', '-infinity');
update parcels set big = 1 where id = 2;
update parcels set id = 3 where id = 1;
delete from parcels where id = 2;
insert into "odd keys" select E'\U0001F600\u001f' || i, 10.0 ^ (i - 6), i * 1.25, i from generate_series(1, 16) i;
insert into keyless values (1, 'x');
update keyless set a = 2;
delete from keyless;
