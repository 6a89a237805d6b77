create extension postgis;
create extension vector;
create table places (id int primary key, shape geometry not null, spot geometry(pointz, 4326), area geography not null, shapes geometry[], areas geography[]);
create table embeddings (id int primary key, dense vector(3) not null, half halfvec not null, sparse sparsevec);
-- changes
insert into places values (1, 'LINESTRING(0 0, 1.5 2)', 'SRID=4326;POINT Z (4.9 52.4 -2)', 'POLYGON((0 0, 0 1, 1 1, 0 0))',
  array['SRID=3857;POINT(1 2)'::geometry, null, 'POLYGON EMPTY'], array['POINT(1 2)'::geography, 'POINT(3 4)']);
insert into embeddings values (1, '[0.1,-2,3e-9]', '[0.1,65504]', '{1:0.1,4:-2,9:3,300:4}/300'), (2, '[0,0,1e20]', '[1]', '{}/2');
delete from places;
delete from embeddings;
