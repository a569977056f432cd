-- phpMyAdmin SQL Dump
-- Written for these tests, in the layout of that tool's exports.

SET SQL_MODE = "NO_AUTO_VALUE_ON_ZERO";
SET AUTOCOMMIT = 0;
START TRANSACTION;
SET time_zone = "+00:00";

/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET NAMES utf8mb4 */;

CREATE DATABASE IF NOT EXISTS `store` DEFAULT CHARACTER SET utf8mb4;
USE `store`;

CREATE TABLE `buyers` (
`id` int(11)
,`total` int(11)
);

CREATE TABLE `orders` (
  `id` int(11) NOT NULL,
  `user_id` int(11) NOT NULL,
  `total` int(11) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

INSERT INTO `orders` (`id`, `user_id`, `total`) VALUES
(1, 1, 5),
(2, 2, 7);

DELIMITER $$
CREATE TRIGGER `free` BEFORE INSERT ON `orders` FOR EACH ROW SET NEW.total = 0
$$
DELIMITER ;

CREATE TABLE `users` (
  `id` int(11) NOT NULL,
  `friend` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

INSERT INTO `users` (`id`, `friend`) VALUES
(1, NULL),
(2, 1);

DROP TABLE IF EXISTS `buyers`;

CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`localhost` SQL SECURITY DEFINER VIEW `buyers`  AS SELECT `u`.`id` AS `id`, `o`.`total` AS `total` FROM (`users` `u` join `orders` `o` on(`o`.`user_id` = `u`.`id`)) ;

ALTER TABLE `orders`
  ADD PRIMARY KEY (`id`),
  ADD KEY `user_id` (`user_id`);

ALTER TABLE `users`
  ADD PRIMARY KEY (`id`);

ALTER TABLE `users`
  MODIFY `id` int(11) NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=3;

ALTER TABLE `orders`
  ADD CONSTRAINT `orders_ibfk_1` FOREIGN KEY (`total`) REFERENCES `orders` (`id`),
  ADD CONSTRAINT `orders_ibfk_2` FOREIGN KEY (`user_id`) REFERENCES `users` (`id`) ON DELETE CASCADE;

ALTER TABLE `users`
  ADD CONSTRAINT `users_ibfk_1` FOREIGN KEY (`friend`) REFERENCES `users` (`id`);
COMMIT;

/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
