create table known_before (
  id int primary key,
  flag bit default b'1',
  tags set('red', 'green', 'blue') default 'red,blue',
  padded int(6) zerofill default 42,
  made year default 1999,
  note text default 'none',
  spot point
);
insert into known_before (id, spot) values (-3, point(1, 2)), (-2, null), (-1, null);
-- changes
create table own_types (id uuid primary key, body json, mask bit(12), big bigint unsigned, exact decimal(40,10), ratio float);
create table times (id int primary key, d date, t time(4), dt datetime(6), ts timestamp(2) null);
create table texts (
  id int primary key,
  cyrillic varchar(9) charset cp1251, japanese text charset ujis, wide char(9) charset utf16, fixed binary(5), choice enum('a', 'é') charset latin1
);
insert into known_before (id) values (1);
insert into known_before values (2, 0, 'green', 7, 2155, '', st_geomfromtext('point(48.5 2.25)', 4326));
insert into own_types values
  ('123e4567-e89b-12d3-a456-426655440001', '{"b":  [1.50, 1e2],\n"a": null}', 2049, 9223372036854775807, -0.0000000001, 1.2345678),
  ('f47ac10b-58cc-4372-a567-0e02b2c3d479', 'null', 0, 0, 0, 0);
update own_types set body = json_set(body, '$.c', 'é');
insert into times values (1, '0999-12-31', '-00:00:01.0001', '1969-12-31 23:59:59.999999', '2001-09-09 01:46:40.01');
insert into texts values (1, 'Жук', '表ｱ', '😀 ', x'610020', 'é');
delete from texts;
