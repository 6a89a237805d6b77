create table pets (id int primary key, name varchar(20) not null, kind varchar(20) default 'cat', kg decimal(6,2), born date);
create table sightings (place varchar(20) primary key, pets int);
-- changes
insert into pets values (1, 'Kea "the beak"', 'parrot', 0.90, '2024-03-01'), (2, 'Bo', 'dog', null, null);
update pets set kg = 1.05 where id = 1;
update pets set id = 3 where id = 2;
delete from pets where id = 1;
insert into sightings values ('elm', 2);
delete from sightings;
