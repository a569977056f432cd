<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mapper PUBLIC "-//mybatis.org//DTD Mapper 3.0//EN" "http://mybatis.org/dtd/mybatis-3-mapper.dtd">
<mapper namespace="shop.OrderMapper">
  <sql id="columns">id, user_id, status, total</sql>

  <select id="ofUser" resultType="Order">
    SELECT <include refid="columns"/> FROM orders WHERE user_id = #{userId}
  </select>

  <select id="search" resultType="Order">
    SELECT <include refid="columns"/> FROM orders
    <where>
      <if test="userId != null">AND user_id = #{userId}</if>
      <if test="status != null">AND status = #{status}</if>
    </where>
    ORDER BY ${sort} LIMIT #{size}
  </select>

  <insert id="addAll">
    INSERT INTO orders (<include refid="columns"/>) VALUES
    <foreach collection="orders" item="o" separator=",">
      (#{o.id}, #{o.userId}, #{o.status}, #{o.total})
    </foreach>
  </insert>
</mapper>
