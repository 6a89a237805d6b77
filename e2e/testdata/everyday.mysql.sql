create table parcels (
  id int primary key auto_increment, tiny tinyint, small smallint not null default 5, medium mediumint, big bigint, utiny tinyint unsigned,
  uint int unsigned, ubig bigint unsigned, price decimal(12,2) default 1.5, wide decimal(40,10), weight float, rounded float(5,2), volume double,
  fragile boolean, label varchar(20) default 'none', code char(4), note text, old varchar(5) character set latin1, barcode blob, fixed binary(4),
  due date default '2020-01-02', built year, opens time, closes time(3), packed datetime(6), sent datetime, seen timestamp(3) not null default current_timestamp(3),
  details json, state enum('packed', 'lost, then found', 'delivered') default 'packed');
create table `odd keys` (name varchar(20), ratio double, amount decimal(6,2), n int, primary key (amount, name, ratio));
create table unique_only (a int not null, b int, unique key (a));
create table keyless (a int, b text);
-- changes
insert into parcels values
  (1, -128, -32768, -8388608, 9223372036854775807, 255, 4294967295, 9223372036854775807, -12.34, -123456789012345678901234567890.0123456789, 1.1, 1.1, 1e20,
   true, 'a"b\\\né😀', 'ab', '', 'é€', x'00ff', x'01', '1582-10-04', 2155, '-838:59:59', '-00:00:01.25', '1969-12-31 23:59:59.999999', '1960-01-02 03:04:05',
   '2020-03-29 01:30:00.6', '{"a": 1, "bb": [1.5, null, "é\\n", true, 18446744073709551615]}', 'lost, then found');
insert into parcels (id) values (2);
update parcels set big = 1 where id = 2;
update parcels set id = 3 where id = 1;
delete from parcels where id = 2;
insert into `odd keys` with recursive s(i) as (select 1 union all select i + 1 from s where i < 16) select concat('😀', i), pow(10, i - 6), i * 1.25, i from s;
insert into unique_only values (1, 2);
insert into keyless values (1, 'x');
update keyless set a = 2;
delete from keyless;
