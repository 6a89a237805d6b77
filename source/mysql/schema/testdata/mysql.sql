create table own (a int not null, b point srid 4326, c geomcollection, d text default ('x'), e int column_format dynamic storage disk, f int not secondary, unique ((a + 1)), key ((a * 2)), check (a > 0) not enforced);
create table zoned (a timestamp null default '2020-01-02 03:04:05+02:00', b int references made (id) on delete cascade);
alter table own alter e set invisible, alter check own_chk_1 enforced, alter index functional_index_2 invisible;
alter table own drop index functional_index, drop check own_chk_1;
alter table own alter column a set default (1 + 2);
alter table own drop e, add e bigint;
